import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tfboundary.data.split import stratified_split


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
