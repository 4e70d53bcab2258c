import numpy as np
import pytest
from sklearn.datasets import load_digits

from tests.fakes import examples_of, flatten
from tfboundary.report import suspects as _suspects
from tfboundary.report.suspects import find_suspects


def planted(labels, count):
    random = np.random.default_rng(0)
    flipped = random.permutation(len(labels))[:count]
    noisy = labels.copy()
    noisy[flipped] = (labels[flipped] + random.integers(1, 10, count)) % 10
    return noisy, set(flipped.tolist())


def collapsed(labels):
    """An encoder that has put each row exactly where these labels say."""
    return np.eye(10)[labels] + np.random.default_rng(1).normal(0, 0.01, (len(labels), 10))


@pytest.mark.parametrize("memorised", [False, True])
@pytest.mark.parametrize("jury", [8000, 600])
def test_planted_flips_are_found(memorised, jury, monkeypatch):
    monkeypatch.setattr(_suspects, "_JURY", jury)
    digits = load_digits()
    noisy, flipped = planted(digits.target, 30)
    embeddings = collapsed(noisy if memorised else digits.target)
    suspects, found = find_suspects(examples_of(digits.images, noisy), embeddings, 30)
    hits = [suspect for suspect in suspects if suspect.row in flipped]
    assert len(hits) >= 25 and found < 60
    assert np.mean([noisy[hit.lookalike] == digits.target[hit.row] for hit in hits]) > 0.9
    assert all(digits.target[hit.classmate] == noisy[hit.row] for hit in hits)


def test_uninformative_inputs_leave_it_to_the_embedding():
    labels = np.arange(1000) % 10
    noisy, flipped = planted(labels, 20)
    noise = np.random.default_rng(2).integers(0, 256, (1000, 40, 40, 3), np.uint8)
    suspects, _ = find_suspects(examples_of(noise, noisy), collapsed(labels), 20)
    assert {suspect.row for suspect in suspects} == flipped


def test_columns_count_alike_whatever_their_units():
    labels = np.arange(600) % 10
    noisy, flipped = planted(labels, 10)
    huge = np.random.default_rng(2).normal(0, 1e6, (600, 1))
    huge[::7] = np.nan
    rows = np.hstack([collapsed(labels), huge, np.full((600, 1), np.nan)]).astype(np.float32)
    suspects, _ = find_suspects(examples_of(rows, noisy), collapsed(noisy), 10)
    assert {suspect.row for suspect in suspects} == flipped


def test_small_clean_classes_are_not_accused():
    labels = np.repeat(np.arange(5), [1, 2, 3, 50, 50])
    rows = collapsed(labels).astype(np.float32)
    assert find_suspects(examples_of(rows, labels), flatten(rows), 10) == ([], 0)
