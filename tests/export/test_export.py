import contextlib
import logging

import keras
import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.compiled_model import CompiledModel
from ai_edge_litert.interpreter import Interpreter
from keras import layers
from sklearn.datasets import load_digits

import tfboundary as tfb
from tfboundary.classifier.base import engine_of
from tfboundary.data import Column, Examples, InputSpec
from tfboundary.errors import BoundaryError, StoreError
from tfboundary.export import convert as _convert
from tfboundary.layers.table_features import TableFeatures
from tfboundary.litert import assembly
from tfboundary.runtime import Classifier

DIGITS = load_digits()
X = DIGITS.images.astype(np.uint8)[:600]
Y = np.array(["cat", "10", "2", "猫", *"efghij"])[DIGITS.target[:600]]
HELD_OUT = X[300:], Y[300:]


def digits_model(*stack, **options):
    keras.utils.set_random_seed(0)
    stack = stack or (layers.Flatten(), layers.Dense(512, "relu"), layers.Dense(16))
    inputs = [keras.Input((8, 8), dtype="uint8"), layers.Rescaling(1 / 16)]
    model = tfb.BoundaryModel(keras.Sequential([*inputs, *stack]), **options)
    sources = np.array([f"scan-{row}.png" for row in range(300)])
    model.select_examples(Examples(X[:300], Y[:300], InputSpec.of((8, 8), "uint8"), sources))
    model.calibrate(*HELD_OUT, accept=0.8)
    return model


@pytest.fixture(scope="module")
def model():
    return digits_model()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.tflite"


@pytest.fixture
def micro():
    package = "tflite_micro.python.tflite_micro.runtime"
    return pytest.importorskip(package, reason="tflite-micro has no build for this platform")


def relative_error(classifier, model, x):
    return np.linalg.norm(classifier.embed(x) - model.embed(x)) / np.linalg.norm(model.embed(x))


def assert_micro_agrees(micro, path, x, tolerance):
    interpreter = micro.Interpreter.from_file(str(path), arena_size=1 << 17)
    for row, expected in zip(x, Classifier(path).explain(x), strict=True):
        interpreter.set_input(row[None], 0)
        interpreter.invoke()
        label, probabilities, ids, distances, _ = (interpreter.get_output(i)[0] for i in range(5))
        wanted = [neighbor.distance for neighbor in expected.neighbors]
        np.testing.assert_allclose(distances, wanted, tolerance)
        if wanted[1] > wanted[0] * (1 + 2 * tolerance):
            assert ids[0] == expected.neighbors[0].id and label == probabilities.argmax()
            assert probabilities[label] == pytest.approx(expected.confidence, abs=10 * tolerance)


@pytest.mark.parametrize("index", ["set", "tree", "forest"])
def test_a_float_file_answers_as_keras_does(index, path, capfd):
    model = digits_model(index=index)
    capfd.readouterr()
    report = tfb.export_tflite(model, path, data=HELD_OUT, quantize=None)
    assert capfd.readouterr() == ("", "")
    assert (report.bytes, report.compared_rows) == (path.stat().st_size, 300)
    assert (report.agreement, report.threshold_state) == (1, "kept") and "100.00%" in str(report)
    # The signatures share one copy of the weights.
    assert report.bytes < 1.5 * 4 * model.encoder.count_params()

    classifier, x = Classifier(path), DIGITS.images[600:800].astype(np.uint8)
    outputs = Interpreter(str(path)).get_signature_runner("classify")(inputs=x)
    np.testing.assert_allclose(outputs["probabilities"], model.predict(x, verbose=0), atol=1e-4)
    assert 0 < outputs["unknown"].sum() < len(x)
    for row, (ours, theirs) in enumerate(zip(classifier.explain(x), model.explain(x), strict=True)):
        assert ours.label == theirs.label == model.classes[outputs["label"][row]]
        assert ours.unknown == theirs.unknown == outputs["unknown"][row]
        assert ours.path == theirs.path and ours.runner_up.id == theirs.runner_up.id
        assert [(n.id, n.source) for n in ours.neighbors] == [
            (n.id, n.source) for n in theirs.neighbors
        ]


@pytest.mark.parametrize(
    ("quantize", "share"), [("float16", 0.65), ("dynamic", 0.45), ("int8", 0.5)]
)
def test_a_quantised_file_is_small_and_embeds_its_own_examples(model, path, quantize, share):
    report = tfb.export_tflite(model, path, quantize=quantize, data=HELD_OUT)
    assert report.bytes < share * 4 * model.encoder.count_params()
    classifier = Classifier(path)
    assert (
        classifier.quantization == quantize and 1e-5 < relative_error(classifier, model, X) < 0.03
    )
    stored = np.array([example.input for example in classifier.examples])
    assert max(answer.neighbors[0].distance for answer in classifier.explain(stored)) < 1e-5
    ours, theirs = classifier.explain(HELD_OUT[0]), model.explain(HELD_OUT[0])
    same = np.mean([a.label == b.label for a, b in zip(ours, theirs, strict=True)])
    assert report.agreement == same > 0.95
    assert report.threshold_state == "recalibrated" and classifier.threshold != model.threshold
    assert np.mean([answer.unknown for answer in ours]) == pytest.approx(0.2, abs=0.01)


def test_only_a_deep_frozen_network_is_quantised_unasked_and_only_if_it_agrees(path):
    def frozen(offset=0):
        stack = [layers.Dense(128, trainable=False) for _ in range(8)]
        # Rounding is relative to the largest value, which an offset makes large.
        return digits_model(layers.Flatten(), stack[0], layers.Rescaling(1, offset), *stack[1:])

    report = tfb.export_tflite(model := frozen(), path)
    assert report.quantization == "dynamic" and report.bytes < 2 * model.encoder.count_params()
    model.strip()
    assert tfb.export_tflite(model, path).quantization == "none"
    report = tfb.export_tflite(frozen(offset=300), path, data=HELD_OUT)
    assert (report.quantization, report.agreement, report.threshold_state) == ("none", 1, "kept")


class Block(keras.Layer):
    """Like a transformer's, its layers are in no configuration."""

    def build(self, shape):
        self.inner = keras.Sequential(
            [keras.Input(shape[1:]), layers.Flatten(), *(layers.Dense(128) for _ in range(8))]
        )

    def call(self, inputs):
        return self.inner(inputs)


def test_so_is_one_that_was_saved_and_loaded(path, tmp_path):
    encoder = keras.Sequential([keras.Input(HELD_OUT[0].shape[1:]), Block(), layers.Dense(16)])
    encoder.layers[0].trainable = False
    model = tfb.BoundaryModel(encoder)
    model.select_examples(*HELD_OUT)
    model.save(tmp_path / "model.keras")
    model = tfb.load_model(tmp_path / "model.keras", {"Block": Block})
    assert not any(weight.trainable for weight in model.encoder.layers[0].weights)
    assert tfb.export_tflite(model, path, data=HELD_OUT).quantization == "dynamic"


def test_dynamic_ranges_keep_a_dense_layers_faint_channels(path):
    bias = keras.initializers.RandomNormal(stddev=1e-3, seed=0)
    model = digits_model(layers.Flatten(), dense := layers.Dense(64, "relu", bias_initializer=bias))
    dense.kernel.assign(dense.kernel * np.logspace(-3, 1, 64, dtype=np.float32))
    assert tfb.export_tflite(model, path, quantize="dynamic").oldest_runtime == "2.7.0"
    found, wanted = Classifier(path).embed(X), model.embed(X)
    assert (np.abs(found - wanted).max(axis=0) <= 0.1 * wanted.max(axis=0) + 1e-5).mean() > 0.9
    assert found.min() == 0 and relative_error(Classifier(path), model, X) > 1e-5


def test_training_rows_do_not_set_the_threshold(model, path):
    held_out = tfb.export_tflite(model, path, quantize="dynamic", data=HELD_OUT)
    trained_on = tfb.export_tflite(model, path, quantize="dynamic", data=(X[:300], Y[:300]))
    assert (held_out.threshold_state, trained_on.threshold_state) == ("recalibrated", "adjusted")


def test_dynamic_ranges_keep_a_depthwise_convolutions_faint_channels(path):
    scales = np.logspace(-3, 1, 128, dtype=np.float32)
    spread, depthwise = layers.Conv2D(128, 1, activation="relu"), layers.DepthwiseConv2D(5)
    model = digits_model(
        layers.Reshape((8, 8, 1)), spread, depthwise, layers.GlobalAveragePooling2D()
    )
    spread.kernel.assign(scales.reshape(1, 1, 1, -1))
    depthwise.kernel.assign(np.abs(depthwise.kernel) / scales[:, None])
    tfb.export_tflite(model, path, quantize="dynamic")
    kinds = {each["dtype"] for each in Interpreter(str(path)).get_tensor_details()}
    assert np.int8 in kinds and relative_error(Classifier(path), model, X) < 0.01


def test_a_private_quantised_file_with_room_to_learn(model, path, caplog):
    with caplog.at_level(logging.WARNING, "tfboundary"):
        report = tfb.export_tflite(model, path, quantize="int8", capacity=40, private=True)
    assert 0.9 < report.agreement < 1 and report.compared_on.startswith("altered copies")
    assert ("slower" in str(report)) == (report.latency_us > report.float_latency_us)
    assert ("slower" in caplog.text) == ("slower" in str(report))
    assert "labelled held-out data" in caplog.text and report.threshold_state == "adjusted"
    ours, theirs = ([a.unknown for a in m.explain(HELD_OUT[0])] for m in (Classifier(path), model))
    assert 0.1 < np.mean(theirs) == pytest.approx(np.mean(ours), abs=0.03)
    traces = [b"scan-", *(example.input.tobytes() for example in model.examples)]
    assert not any(trace in path.read_bytes() for trace in traces)
    interpreter = Interpreter(str(path))
    new = X[:1].transpose(0, 2, 1).copy()
    assert interpreter.get_signature_runner("enroll")(inputs=new, label=np.int32([10]))["id"] >= 0
    assert interpreter.get_signature_runner("classify")(inputs=new)["label"] == 10


@pytest.mark.parametrize(("quantize", "tolerance"), [("none", 1e-4), ("int8", 0.05)])
def test_a_static_cnn_runs_on_a_microcontroller(micro, path, quantize, tolerance):
    normalization = layers.BatchNormalization(moving_mean_initializer="random_normal")
    stack = layers.Reshape((8, 8, 1)), layers.Conv2D(8, 3), normalization, layers.ReLU()
    model = digits_model(*stack, layers.Dropout(0.5), layers.Flatten(), layers.Dense(16))
    assert tfb.export_tflite(model, path, static=True, quantize=quantize, data=X).agreement > 0.9
    assert list(Interpreter(str(path)).get_signature_list()) == ["classify"]
    assert_micro_agrees(micro, path, X[300:340], tolerance)
    classifier = Classifier(path)
    classifier.enroll(255 - X[0], ["inverted"], ids=[2**31 - 2])
    classifier.save(path)
    assert_micro_agrees(micro, path, 255 - X[1:3], tolerance)


def table_model(with_gaps):
    random = np.random.default_rng(0)
    rows = (random.normal(size=(300, 20)) * np.logspace(-4, 6, 20)).astype(np.float32)
    labels, columns = (rows[:, 0] > 0) + 2 * (rows[:, 1] > 0), [Column(f"c{n}") for n in range(20)]
    rows[:, -1] += 1.7e9
    if with_gaps:
        rows[:, 5], columns[5] = random.integers(0, 3, 300), Column("c5", tuple("abc"))
        rows[random.random(rows.shape) < 0.1] = np.nan
    keras.utils.set_random_seed(0)
    table = Examples(rows, labels, InputSpec("table", (20,), "float32", tuple(columns)))
    stack = [
        TableFeatures.learned_from(table),
        layers.Dense(64, "relu"),
        layers.Dense(16),
    ]
    model = tfb.BoundaryModel(keras.Sequential([keras.Input((20,)), *stack]))
    model.select_examples(table)
    return model, table


@pytest.mark.parametrize(
    ("with_gaps", "quantize"),
    [(False, "int8"), (False, "dynamic"), (True, "float16"), (True, "int8")],
)
def test_quantising_spares_unscaled_columns_and_gaps(path, with_gaps, quantize):
    model, table = table_model(with_gaps)
    tfb.export_tflite(model, path, quantize=quantize, data=table)
    assert 1e-5 < relative_error(Classifier(path), model, table) < 0.04


def test_a_table_with_gaps_runs_on_a_microcontroller(micro, path):
    model, table = table_model(with_gaps=True)
    tfb.export_tflite(model, path, static=True)
    assert_micro_agrees(micro, path, table.inputs[:20] * np.float32(1.001), 1e-3)


def test_only_enrolled_pictures_keep_their_full_size(path):
    photos = np.random.default_rng(0).integers(0, 256, (5, 96, 128, 3), np.uint8)
    stack = [layers.Rescaling(1 / 255), layers.AveragePooling2D(32), layers.Flatten()]
    model = tfb.BoundaryModel(keras.Sequential([keras.Input((96, 128, 3)), *stack]))
    model.select_examples(photos[:4], [0, 1, 2, 3])
    model.enroll(photos[4], [4])
    tfb.export_tflite(model, path)
    *selected, enrolled = Classifier(path).examples
    assert {(e.input, e.thumbnail.shape) for e in selected} == {(None, (48, 64, 3))}
    np.testing.assert_array_equal(enrolled.input, photos[4])


def test_an_encoder_with_a_loop_serves_each_signature_and_survives_edits(path):
    def repeat(x):
        return tf.while_loop(lambda i, _: i < 3, lambda i, x: (i + 1, 2 * tf.tanh(x)), (0, x))[1]

    model = digits_model(layers.Flatten(), layers.Dense(8), layers.Lambda(repeat, (8,)))
    tfb.export_tflite(model, path)
    classifier = Classifier(path)
    classifier.enroll(255 - X[0], ["inverted"])
    for size in 7, 2, 7:
        assert classifier.explain(255 - X[[0] * size])[-1].label == "inverted"
        assert relative_error(classifier, model, X[: 9 - size]) < 1e-5


class Token(layers.Layer):
    def __init__(self, repeat):
        super().__init__()
        self.repeat, self.token = repeat, self.add_weight((1, 1, 8), initializer="uniform")

    def call(self, x):
        return keras.ops.concatenate([self.repeat(self.token, keras.ops.shape(x)[0]), x], 1)


@pytest.mark.parametrize("quantize", ["none", "int8"])
def test_tokens_and_states_leave_compiled_model_buffers_of_the_batchs_size(path, quantize):
    tiled = Token(lambda token, rows: keras.ops.tile(token, (rows, 2, 1)))
    spread = Token(lambda token, rows: keras.ops.broadcast_to(token, (rows, 1, 8)))
    recurrent = layers.SimpleRNN(4, unroll=True, return_sequences=True)
    model = digits_model(
        tiled, spread, layers.Dense(3), layers.Reshape((-1, 11)), recurrent, layers.Flatten()
    )
    tfb.export_tflite(model, path, quantize=quantize, data=HELD_OUT)
    assert relative_error(Classifier(path), model, X[:7]) < (1e-5 if quantize == "none" else 0.1)
    compiled = CompiledModel.from_file(str(path))
    compiled.resize_input_tensor_by_name("classify", "inputs", X[:7].shape)
    buffer = compiled.create_output_buffer_by_name("classify", "label")
    assert buffer.get_tensor_details()["shape"] == [7]


def test_a_mixed_precision_encoder_is_exported_in_float32(path):
    dense = layers.Dense(16, "relu", dtype="mixed_bfloat16")
    model = digits_model(layers.Flatten(), dense)
    assert tfb.export_tflite(model, path, data=X).agreement > 0.95
    assert dense.compute_dtype == "bfloat16"
    exact = np.maximum(X.reshape(-1, 64) / 16 @ dense.kernel.numpy(), 0)
    np.testing.assert_allclose(Classifier(path).embed(X), exact, atol=1e-5)


def test_a_gpus_coarse_products_do_not_fail_the_comparison(model, path, monkeypatch):
    engine, is_coarse = engine_of(model), tf.config.experimental.tensor_float_32_execution_enabled
    embed = engine.embed_batch
    monkeypatch.setattr(engine, "embed_batch", lambda x: embed(x) * (1.02 if is_coarse() else 1))
    assert tfb.export_tflite(model, path).agreement == 1 and is_coarse()


@contextlib.contextmanager
def refused(path, error, match):
    path.write_bytes(b"the old file")
    with pytest.raises(error, match=match):
        yield
    assert path.read_bytes() == b"the old file" and list(path.parent.iterdir()) == [path]


def test_an_unconvertible_operator_is_named(path, capfd):
    model = digits_model(
        layers.Lambda(lambda x: tf.linalg.inv(x + 9 * tf.eye(8))), layers.Flatten()
    )
    capfd.readouterr()
    with refused(path, BoundaryError, "no builtin operator for MatrixInverse"):
        tfb.export_tflite(model, path)
    assert capfd.readouterr() == ("", "")


def test_an_encoder_that_keeps_state_is_refused(path):
    class Noisy(layers.GaussianNoise):
        def call(self, x):
            return super().call(x, training=True)

    with refused(path, BoundaryError, "keeps state"):
        tfb.export_tflite(digits_model(layers.Flatten(), Noisy(0.1, seed=0)), path)


def test_a_float_file_that_differs_is_not_written(model, path, monkeypatch):
    convert = _convert.convert
    negated = keras.Sequential([model.encoder, keras.layers.Rescaling(-1)])
    monkeypatch.setattr(_convert, "convert", lambda _, *rest: convert(negated, *rest))
    with refused(path, BoundaryError, "embeddings differ"):
        tfb.export_tflite(model, path)


def test_a_head_that_votes_wrongly_is_not_written(model, path, monkeypatch):
    assemble = assembly.assemble

    def shuffled(encoder, layout, store):
        return assemble(
            encoder, layout, store.reembedded(store.embeddings[::-1], store.fingerprint)
        )

    monkeypatch.setattr(assembly, "assemble", shuffled)
    with refused(path, BoundaryError, "answers differ"):
        tfb.export_tflite(model, path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"quantize": "int4"}, "one of none, float16"),
        ({"capacity": 3}, "cannot hold"),
        ({"capacity": 1e9}, "a number from 1"),
        ({"capacity": 50, "static": True}, "one signature"),
        ({"static": True, "quantize": "dynamic"}, "int8 or none"),
        ({"data": np.zeros((3, 5))}, "shape"),
        ({"data": (X, Y[:5])}, "600 inputs but 5 labels"),
    ],
)
def test_bad_options_are_refused(model, path, options, message):
    with refused(path, BoundaryError, message):
        tfb.export_tflite(model, path, **options)


def test_models_that_cannot_serve_are_refused(path):
    tree = digits_model(index="tree")
    with refused(path, BoundaryError, "for the set index"):
        tfb.export_tflite(tree, path, capacity=99)
    with refused(path, BoundaryError, "Only a BoundaryModel"):
        tfb.export_tflite(tree.encoder, path)
    with refused(path, StoreError, "no stored examples"):
        tfb.export_tflite(tfb.BoundaryModel(tree.encoder), path)
    tree.strip()
    with refused(path, StoreError, "Quantising needs"):
        tfb.export_tflite(tree, path, quantize="dynamic")
    assert tfb.export_tflite(tree, path).compared_on == "random inputs"
