import numpy as np
import pytest

from tfboundary.training.feeding.sampler import Sampler, needs_class_groups


def test_an_epoch_shows_every_row_and_depends_only_on_seed_and_number():
    sampler = Sampler(np.zeros(103, int), 10, seed=1)
    assert sampler.batches(4).shape == (11, 10) and set(sampler.batches(4).flat) == set(range(103))
    assert (sampler.batches(4) == Sampler(np.zeros(103, int), 10, seed=1).batches(4)).all()
    assert (sampler.batches(4) != sampler.batches(5)).any()


def test_unshuffled_short_epochs_carry_on_where_they_stopped():
    sampler = Sampler(np.zeros(10, int), 3, seed=0, shuffle=False, steps=2)
    assert sampler.batches(1).tolist() == [[6, 7, 8], [9, 0, 1]]


def test_by_class_every_query_has_a_classmate_among_the_boundary_rows():
    classes = np.repeat(np.arange(502), [700, 1, *[6] * 500])
    assert needs_class_groups(classes, 100) and not needs_class_groups(np.arange(5000) % 10, 100)
    batches = Sampler(classes, 200, seed=0, by_class=True).batches(0)
    assert all(np.isin(classes[rows[100:]], classes[rows[:100]]).all() for rows in batches)
    assert len(set(batches.flat)) > 0.75 * len(classes)


@pytest.mark.parametrize("by_class", [False, True])
@pytest.mark.parametrize("largest", [3, 40, 3_000])
def test_no_batch_has_more_of_a_class_than_is_promised(by_class, largest):
    classes = np.r_[np.zeros(largest, int), np.arange(3_000) // 3 + 1]
    order = Sampler(classes, 512, 0, by_class=by_class)
    most = max(np.bincount(classes[rows]).max() for n in range(30) for rows in order.batches(n))
    assert most <= order.largest_class < 2 * most + 64
    assert Sampler(classes, 512, 0, shuffle=False).largest_class is None
