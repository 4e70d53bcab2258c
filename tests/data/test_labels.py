import numpy as np
import pytest

from tfboundary.data import InputSpec
from tfboundary.data.class_names import shown
from tfboundary.data.labels import as_labels, class_indices, extend_classes
from tfboundary.errors import DataError


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (["cat", "10", "猫"], ["cat", "10", "猫"]),
        (np.array(["猫".encode(), b"007"], object), ["猫", "007"]),
        ([[-5], [2**40]], [-5, 2**40]),
        ([2**64 - 1, 3], [2**64 - 1, 3]),
        (np.array([1.0, 7.0]), [1, 7]),
        (np.eye(3)[[2, 0]], [2, 0]),
        ("cat", ["cat"]),
    ],
)
def test_labels_keep_their_values(given, expected):
    found = as_labels(given).tolist()
    assert found == expected and list(map(type, found)) == list(map(type, expected))


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ([1, "1"], "all integers or all strings"),
        (["a", None], "row 1 has None"),
        ([0.5, 1], "row 0 has 0.5"),
        ([1, np.nan], "row 1 has nan"),
        ([[0.9, 0.1]], "not one-hot"),
        ([2**70], "64 bits"),
        (None, "no labels"),
    ],
)
def test_bad_labels_are_named(given, cause):
    with pytest.raises(DataError, match=cause):
        as_labels(given)


def test_known_classes_keep_their_places():
    classes = np.array([5, 3])
    assert extend_classes(classes, np.array(["3", "10"])).tolist() == [5, 3, 10]
    assert extend_classes(classes, np.array(["03"])).tolist() == ["5", "3", "03"]
    assert class_indices(np.array(["3", "03", "5"]), classes).tolist() == [1, -1, 0]


def test_point_zero_makes_no_other_label_unless_the_classes_have_both():
    labels = np.array(["9", "9.0", "9.00", "9.5", "90"])
    for classes in ([9], ["9"], ["9.0"]):
        assert class_indices(labels, np.array(classes)).tolist() == [0, 0, 0, -1, -1]
    assert class_indices(labels[:2], np.array(["9.0", "9"])).tolist() == [1, 0]
    assert extend_classes(np.array([1]), labels[:3]).tolist() == [1, 9]
    assert extend_classes(np.array([], int), labels[1:]).tolist() == ["9.0", "9.5", "90"]


def test_one_long_label_does_not_pad_many_others():
    given = ["a"] * 5000 + ["b" * 5000]
    labels = as_labels(given)
    assert labels.tolist() == given and labels.nbytes < 100_000
    assert class_indices(labels, extend_classes(np.array([]), labels))[-2:].tolist() == [0, 1]


def test_only_a_class_number_is_shown_by_its_name():
    spec = InputSpec("array", (1,), "float32", class_names=("cat", "dog"))
    assert [shown(y, spec) for y in (0, "1", "01", 2, -1)] == ["cat", "dog", "01", "2", "-1"]
