import numpy as np

import tfboundary as tfb
from tfboundary.data import Examples, InputSpec
from tfboundary.encoders import invented_classes
from tfboundary.layers.centred import CentredInk
from tfboundary.recipes import recipe
from tfboundary.recipes.settings import Settings
from tfboundary.runtime import Classifier


def test_the_turns_are_the_eight_symmetries():
    picture = np.arange(9).reshape(3, 3)
    symmetries = [np.rot90(side, turns) for side in (picture, picture.T) for turns in range(4)]
    turned = {invented_classes.turned(picture[None], turn).tobytes() for turn in range(8)}
    assert turned == {each.tobytes() for each in symmetries}


def test_copies_of_one_drawing_stay_alike_only_within_a_class_and_a_batch(monkeypatch):
    monkeypatch.setattr(invented_classes, "vary_pictures", lambda *_: lambda x, *_: x)
    rows, columns = np.indices((30, 40))
    picture = (127 + 60 * np.sin(rows / 3) + 60 * np.cos(columns / 4)).astype(np.uint8)[..., None]
    copies = np.repeat(picture[None], 80, axis=0)
    invent = invented_classes.invent_classes(InputSpec.of((30, 40, 1), "u1"))
    random = np.random.default_rng(0)
    invented = np.concatenate([invent(each, [0, 0, 1, 1], random) for each in np.split(copies, 20)])
    assert invented.shape == copies.shape and invented.dtype == np.uint8
    batches = invented.reshape(20, 4, -1).astype(float)
    classmate, other_class = (np.abs(batches[:, 0] - batches[:, n]).mean() for n in (1, 2))
    assert 0 < 2 * classmate < min(other_class, np.abs(np.diff(batches[:, 0], axis=0)).mean())


def test_drawings_are_shrunk_and_photos_are_not():
    def shrunk_shape(shape):
        examples = Examples(np.zeros((2, *shape), "u1"), np.arange(2), InputSpec.of(shape, "u1"))
        return invented_classes.shrunk(examples).inputs.shape[1:]

    assert shrunk_shape((96, 120, 1)) == (40, 50, 1)
    assert shrunk_shape((224, 224, 3)) == (224, 224, 3)


def test_centring_undoes_a_shift_and_a_zoom():
    small, shifted, large = np.ones((3, 40, 40, 1), np.float32)
    shape = np.tri(12)[:, :, None]
    small[2:14, 3:15], shifted[25:37, 20:32] = 1 - shape, 1 - shape
    large[8:32, 8:32] = 1 - shape.repeat(2, axis=0).repeat(2, axis=1)
    centred = np.asarray(CentredInk(16, paper=1.0)(np.stack([small, shifted, large])))
    np.testing.assert_allclose(centred[0], centred[1], atol=1e-2)
    assert np.abs(centred[0] - centred[2]).mean() < 0.2 * centred[0].mean()


def test_the_preset_trains_saves_and_exports(digits, tmp_path):
    x = digits.x[:200].repeat(6, axis=1).repeat(6, axis=2)[..., None] * 15
    examples = Examples(x, digits.y[:200], InputSpec.of(x.shape[1:], "uint8"))
    trained = recipe.train(examples, Settings(preset="few_shot", epochs=1, validation_split=0))
    assert (trained.settings.encoder, trained.model.spec.shape) == ("drawing", (40, 40, 1))
    trained.model.save(tmp_path / "model.keras")
    tfb.export_tflite(tfb.load_model(tmp_path / "model.keras"), tmp_path / "model.tflite")
    found = Classifier(tmp_path / "model.tflite").predict(x)
    np.testing.assert_allclose(found, trained.model.predict(x, verbose=0), atol=1e-3)
