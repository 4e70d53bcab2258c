import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tfboundary.data.split import stratified_folds, stratified_split


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(0, 8), max_size=80), st.floats(0, 0.95), st.integers(0, 9))
def test_rows_are_partitioned_and_every_class_is_kept(labels, fraction, seed):
    labels = np.array(labels, int)
    kept, held = stratified_split(labels, fraction, seed)
    assert sorted([*kept, *held]) == list(range(len(labels)))
    assert kept.tolist() == sorted(kept) and held.tolist() == sorted(held)
    assert set(labels[kept]) == set(labels)


def test_hundreds_of_tiny_classes_beside_a_large_one():
    labels = np.array(["big"] * 700 + [f"c{n // 6}" for n in range(3000)])
    _, held = stratified_split(labels, 0.1, 0)
    names, counts = np.unique(labels[held], return_counts=True)
    assert (len(held), names[0], counts[0], counts[1:].max()) == (370, "big", 70, 1)


def test_the_seed_decides():
    first, again, other = (stratified_split(np.arange(99) % 3, 0.3, s)[1] for s in (0, 0, 1))
    assert first.tolist() == again.tolist() != other.tolist()


GROUPED = st.lists(st.tuples(st.integers(0, 4), st.integers(0, 25)), min_size=1, max_size=80)


@settings(derandomize=True, deadline=None, database=None)
@given(GROUPED, st.floats(0, 0.95))
def test_a_group_stays_on_one_side_even_across_classes(rows, fraction):
    labels, groups = np.array(rows).T
    kept, held = stratified_split(labels, fraction, 0, groups)
    assert sorted([*kept, *held]) == list(range(len(labels)))
    assert not set(groups[kept]) & set(groups[held])
    assert set(labels[kept]) == set(labels)


def test_each_class_gives_its_share_of_groups():
    labels, groups = np.arange(300) // 100, np.char.add("take", (np.arange(300) // 10).astype(str))
    assert np.bincount(labels[stratified_split(labels, 0.2, 0, groups)[1]]).tolist() == [20] * 3
    for _, held in stratified_folds(labels, 5, 0, groups):
        assert np.bincount(labels[held]).tolist() == [20] * 3


@settings(derandomize=True, deadline=None, database=None)
@given(GROUPED, st.integers(2, 6))
def test_folds_hold_out_every_row_once_and_part_no_group(rows, count):
    labels, groups = np.array(rows).T
    folds = stratified_folds(labels, count, 0, groups)
    everyone = list(range(len(labels)))
    assert sorted(row for _, held in folds for row in held) == everyone * (len(set(groups)) > 1)
    for kept, held in folds:
        assert len(kept) and len(held) and sorted([*kept, *held]) == everyone
        assert not set(groups[kept]) & set(groups[held])
