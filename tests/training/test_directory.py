"""`keras.utils.image_dataset_from_directory`, as Keras's tutorials use it."""

import warnings

import keras
import numpy as np
import pytest
from PIL import Image

import tfboundary as tfb
from tfboundary.data.directory import Directory
from tfboundary.runtime import Classifier

COLOURS = {"apple": (200, 30, 30), "lime": (30, 200, 30), "plum": (90, 30, 200)}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root, random = tmp_path_factory.mktemp("fruit"), np.random.default_rng(0)
    for name, colour in COLOURS.items():
        (root / name).mkdir()
        for number in range(12):
            pixels = colour + random.integers(-25, 25, (8, 8, 3))
            Image.fromarray(pixels.astype("uint8")).save(root / name / f"{number}.png")
    return root


def new_model():
    stack = [keras.layers.Rescaling(1 / 255), keras.layers.GlobalAveragePooling2D()]
    return tfb.BoundaryModel(keras.Sequential([*stack, keras.layers.Dense(3)]), 6)


def dataset(folder, **options):
    read = keras.utils.image_dataset_from_directory
    return read(folder, image_size=(8, 8), batch_size=16, seed=0, verbose=False, **options)


def test_names_files_and_integer_labels_are_all_kept(folder, tmp_path):
    training, validation = dataset(folder, validation_split=0.25, subset="both")
    model = new_model()
    model.compile(metrics=["accuracy"])
    with warnings.catch_warnings():
        warnings.filterwarnings("error", message=".*ran out of data")
        model.fit(training.cache().prefetch(2), epochs=2, validation_data=validation, verbose=0)
    assert model.classes.tolist() == [0, 1, 2]
    for stored in model.examples:
        np.testing.assert_array_equal(stored.input, Image.open(folder / stored.source))
        assert stored.source.startswith(list(COLOURS)[stored.label])
    for answer in model.explain(validation):
        np.testing.assert_array_equal(answer.input, Image.open(folder / answer.source))

    tfb.export_tflite(model, tmp_path / "fruit.tflite")
    for classifier in (model, Classifier(tmp_path / "fruit.tflite")):
        (answer,) = classifier.explain(folder / "lime/0.png")
        assert answer.label == 1 and "0.png: lime (confidence" in str(answer)
        classifier.enroll([folder / "plum/0.png"], ["plum"])
        classifier.enroll([folder / "lime/0.png", folder / "lime/1.png"], "lime")
        classifier.forget(labels="apple")
        assert classifier.classes.tolist() == [None, 1, 2]
    assert model.evaluate(tfb.data.load(folder, spec=model.spec), verbose=0)[1] == pytest.approx(
        2 / 3
    )


def test_what_was_taught_keeps_its_class_where_another_model_numbers_it_otherwise(folder, tmp_path):
    old, renumbered, worded = new_model(), new_model(), new_model()
    old.select_examples(dataset(folder))
    renumbered.select_examples(dataset(folder, class_names=["plum", "apple", "lime"]))
    worded.select_examples(tfb.data.load(folder))
    old.enroll(np.full((1, 8, 8, 3), 250, "uint8"), "lime")
    for new, label in (renumbered, 2), (worded, "lime"):
        old.save(tmp_path / f"{label}.keras")
        new.carry_over(old)
        assert [each.label for each in new.examples if each.enrolled] == [label]
        assert len(new.classes) == 3
        new.save(tmp_path / f"{label}.keras")  # Nothing there would be lost.


@pytest.mark.parametrize("by_replacing", [False, True])
def test_a_removed_class_s_name_leaves_the_files(by_replacing, folder, tmp_path):
    model = new_model()
    model.select_examples(dataset(folder))
    tfb.export_tflite(model, tmp_path / "fruit.tflite")
    for classifier, name in (
        (Classifier(tmp_path / "fruit.tflite"), "a.tflite"),
        (model, "a.keras"),
    ):
        if by_replacing:
            pictures = [folder / "lime/0.png", folder / "plum/0.png"]
            classifier.enroll(pictures, ["lime", "plum"], replace=True)
        else:
            classifier.forget(labels="apple")
        classifier.save(tmp_path / name)
        saved = (tmp_path / name).read_bytes()
        assert b"lime" in saved and b"apple" not in saved
        classifier.enroll([folder / "apple/0.png"], ["apple"])
        for fruit in COLOURS:
            assert f"1.png: {fruit} (" in str(classifier.explain(folder / fruit / "1.png")[0])


def test_after_a_map_nothing_is_assumed(folder):
    model = new_model()
    model.select_examples(dataset(folder).map(lambda pixels, labels: (pixels / 255, 2 - labels)))
    assert model.spec.class_names == () and model.examples[0].source is None
    with pytest.raises(tfb.BoundaryError, match="how to scale"):
        model.explain(folder / "lime/0.png")


def test_a_dataset_is_known_behind_any_step_that_keeps_its_elements(folder):
    plain = dataset(folder, interpolation="nearest", color_mode="grayscale")
    directory = Directory.behind(plain.take(2).cache().shuffle(3).repeat(2).prefetch(1))
    assert directory.class_names == tuple(COLOURS)
    for pictures, labels in plain.as_numpy_iterator():
        folders = [directory.source_of(picture).partition("/")[0] for picture in pictures]
        assert folders == [directory.class_names[label] for label in labels]
    flip = keras.layers.RandomFlip()
    assert Directory.behind(plain.map(lambda x, y: (flip(x), y)).cache()) is None
