import numpy as np
import pytest

from tfboundary.data import load, splits
from tfboundary.errors import DataError

tfds = pytest.importorskip("tensorflow_datasets")


@pytest.fixture
def store(tmp_path, monkeypatch):
    """Stores rows as a data set that tensorflow-datasets finds without the network."""
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path))
    monkeypatch.setattr(tfds.core.constants, "DATA_DIR", str(tmp_path))
    monkeypatch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)

    def store(name, shape, rows_by_split):
        features = {
            "image": tfds.features.Image(shape=shape),
            "label": tfds.features.ClassLabel(names=list("abcdefghi")),
        }
        tfds.dataset_builders.store_as_tfds_dataset(
            name=name,
            version="1.0.0",
            features=tfds.features.FeaturesDict(features),
            split_datasets={
                split: [(n, {"image": x, "label": y}) for n, (x, y) in enumerate(rows)]
                for split, rows in rows_by_split.items()
            },
            data_dir=tmp_path,
            disable_shuffling=True,
        )

    return store


def test_round_trip(store, capsys):
    x = np.random.default_rng(0).integers(256, size=(5, 4, 4, 1), dtype=np.uint8)
    rows = list(zip(x, [3, 1, 4, 1, 5], strict=True))
    store("tiny_digits", (4, 4, 1), {"train": rows[:3], "test": rows[3:]})
    capsys.readouterr()
    assert splits("tfds:tiny_digits") == ("train", "test")
    test = load("tfds:tiny_digits", "test")
    np.testing.assert_array_equal(test.inputs, x[3:], strict=True)
    np.testing.assert_array_equal(test.labels, np.int64([1, 5]), strict=True)
    assert test.spec.class_names[5] == "f"
    assert test.sources[1] == "tfds:tiny_digits:1"
    assert capsys.readouterr().out == ""
    with pytest.raises(DataError, match="features image, label"):
        load("tfds:tiny_digits", label_column="absent")


def test_photos_of_mixed_sizes(store):
    rows = [(np.full((side, 9, 3), side, np.uint8), side) for side in (5, 8)]
    store("tiny_photos", (None, None, 3), {"train": rows})
    examples = load("tfds:tiny_photos", image_size=4)
    assert examples.inputs.shape == (2, 4, 4, 3)
    assert examples.inputs[:, 0, 0, 0].tolist() == examples.labels.tolist() == [5, 8]
