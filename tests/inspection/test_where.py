import keras
import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from PIL import Image

import tfboundary as tfb
from tests.helpers import python, small_encoder
from tests.inspection.parts import SIDE, photos
from tfboundary.classifier import where
from tfboundary.errors import BoundaryError

FLAWED, MASKS = photos(6, seed=5, spot=255)


def test_the_maps_add_up_to_the_scores_and_are_hottest_at_the_flaw(model):
    model.enroll(photos(3, seed=6, spot=0)[0], "dark")
    answers = model.explain(FLAWED, where=True)
    for answer, embedding, mask in zip(answers, model.embed(FLAWED), MASKS, strict=True):
        first = answer.neighbors[0]
        assert answer.where.unlike.shape == answer.where.like.shape == SIDE
        assert answer.where.unlike.sum() == pytest.approx(first.distance**2, rel=1e-4)
        assert answer.where.like.sum() == pytest.approx(embedding @ first.example.embedding, 1e-4)
        assert mask.flat[answer.where.unlike.argmax()]
    assert model.explain(FLAWED)[0].where is None
    own = model.explain(model.examples[-1].input, where=True)[0].where
    assert np.abs(own.unlike).max() < 1e-3


def test_a_position_has_the_share_that_its_own_embedding_gives(folder, monkeypatch):
    """Unblurred, each pixel is embedded by itself, from the features of the cells over it."""
    monkeypatch.setattr(where, "blur", lambda n, m: np.eye(m).repeat(n // m, 0) * m / n)
    model, photo = tfb.load_model(folder / "run/model.keras"), FLAWED[0]
    (answer,), head = model.explain(photo, where=True), model.encoder.layers[-1]
    x, maps = photo[None].astype("f4"), []
    for layer in keras.saving.load_model(folder / "network.keras").layers:
        x = np.asarray(layer(x))
        maps.append(x[0].repeat(SIDE[0] // x.shape[1], 0).repeat(SIDE[1] // x.shape[2], 1))
    rows = np.concatenate(maps[1:], axis=-1) * head.scale.numpy() - head.offset.numpy()
    along = rows @ head.axes.numpy().T * head.cuts.numpy()
    parts = rows - along @ head.axes.numpy(), along[..., :32]
    main, look = (part / np.linalg.norm(part.mean(axis=(0, 1))) for part in parts)
    pixels, (query,) = np.concatenate([main, 0.04 * look], axis=-1), model.embed(photo)
    pixels[..., :-32] *= np.linalg.norm(query[:-32])
    assert pixels.mean(axis=(0, 1)) == pytest.approx(query, abs=1e-4)

    store = model._engine.store
    common = store.embeddings.mean(axis=0)
    like = pixels @ (answer.neighbors[0].example.embedding - common) + query @ common
    assert answer.where.like * like.size == pytest.approx(like, abs=2e-3)
    gap = query - (centre := store.centres.points[0])
    unlike = answer.neighbors[0].distance ** 2 * (pixels - centre) @ gap / (gap @ gap)
    assert answer.where.unlike * like.size == pytest.approx(unlike, abs=float(unlike.max()) / 1000)


@pytest.mark.parametrize(
    "options", [{"quantize": "int8"}, {"quantize": "none", "target": "web", "capacity": 12}]
)
def test_a_file_gives_the_maps_that_keras_does(folder, tmp_path, options):
    model = tfb.load_model(folder / "run/model.keras")
    path = tfb.export_tflite(model, tmp_path / "model.tflite", **options).path
    ours, theirs = (m.explain(FLAWED, where=True) for m in (tfb.runtime.Classifier(path), model))
    for one, other in zip(ours, theirs, strict=True):
        assert np.corrcoef(one.where.unlike.flat, other.where.unlike.flat)[0, 1] > 0.9
        if options["quantize"] == "none":
            assert one.where.like == pytest.approx(other.where.like, abs=1e-5)


# Under int8 the features are the maps' means only roughly.
@pytest.mark.parametrize(("quantize", "error"), [("dynamic", 1e-4), ("int8", 0.05)])
def test_a_web_file_s_own_maps_are_python_s_after_it_is_taught(folder, tmp_path, quantize, error):
    model, options = tfb.load_model(folder / "run/model.keras"), {"target": "web", "capacity": 20}
    path = tfb.export_tflite(model, tmp_path / "model.tflite", quantize=quantize, **options).path
    file, run = tfb.runtime.Classifier(path), Interpreter(str(path)).get_signature_runner
    dark = photos(5, seed=6, spot=0)[0]
    file.enroll(dark[:4], ["dark", "dark", "dark", "good"])
    for photo, label in zip(dark[:4], np.int32([[1], [1], [1], [0]]), strict=True):
        run("enroll")(inputs=photo[None], label=label)
    for answer in file.explain(np.r_[FLAWED[:3], dark], where=True):
        outputs = run("explain")(inputs=answer.input[None])
        for name, wanted in vars(answer.where).items():
            assert np.abs(outputs[name][0] - wanted).max() <= error * np.abs(wanted).max()


def test_other_models_say_that_they_have_no_map(digits, tmp_path):
    model = tfb.BoundaryModel(small_encoder())
    model.select_examples(digits.x[:100], digits.y[:100])
    file = tfb.runtime.Classifier(tfb.export_tflite(model, tmp_path / "model.tflite").path)
    for each in model, file:
        assert not each.has_map
        with pytest.raises(BoundaryError, match="no map of where"):
            each.explain(digits.x[:1], where=True)


def test_the_command_draws_the_map_without_tensorflow(folder, tmp_path):
    flags = f"--model={folder / 'model.tflite'}", f"--picture={tmp_path / 'why.png'}"
    photo = folder / "parts/test/dark/00.png"
    done = python("-m", "tools.classify", *flags, str(photo), blocked=("tensorflow", "keras"))
    assert "UNKNOWN, too far from the stored examples of good\n" in done.stdout
    red, _, blue = np.array(Image.open(tmp_path / "why.png"), int)[172:396].T
    assert (red - blue > 100).sum() > 500
