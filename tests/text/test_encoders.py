"""A user's own network, made tiny."""

import json

import numpy as np
import pytest

import tfboundary as tfb
from tests.text.conftest import TICKETS
from tfboundary.encoders import registry, sentences
from tfboundary.errors import BoundaryError
from tfboundary.runtime import Classifier

pytest.importorskip("keras_hub")

TEXTS = [text for texts in TICKETS.values() for text in texts]
LABELS = [label for label, texts in TICKETS.items() for _ in texts]
WORDS = ["[UNK]", "[CLS]", "[SEP]", *sorted({word for text in TEXTS for word in text.split()})]
SPEC = tfb.data.InputSpec.of((), str)


def network(folder, blocks=1, pooling="pooling_mode_mean_tokens"):
    """A BERT with random weights, in the files that Sentence Transformers saves."""
    import safetensors.numpy

    matrices = {"pooler.dense": (32, 32)}
    norms = ["embeddings.LayerNorm"]
    for block in (f"encoder.layer.{n}" for n in range(blocks)):
        parts = ["attention.self.query", "attention.self.key", "attention.self.value"]
        parts += ["attention.output.dense", "intermediate.dense", "output.dense"]
        matrices |= {f"{block}.{part}": (32, 32) for part in parts}
        norms += [f"{block}.attention.output.LayerNorm", f"{block}.output.LayerNorm"]
    rows = {"word": len(WORDS), "position": 16, "token_type": 2}
    tables = {f"embeddings.{name}_embeddings": (count, 32) for name, count in rows.items()}
    random = np.random.default_rng(0)
    weights = {f"{n}.weight": random.normal(0, 0.15, s) for n, s in (matrices | tables).items()}
    weights |= {f"{name}.weight": np.ones(32) for name in norms}
    weights |= {f"{name}.bias": np.zeros(32) for name in [*matrices, *norms]}
    (folder / "1_Pooling").mkdir(parents=True)
    safetensors.numpy.save_file(
        {name: values.astype("f4") for name, values in weights.items()},
        folder / "model.safetensors",
    )
    sizes = {"hidden_size": 32, "intermediate_size": 32, "max_position_embeddings": 16}
    depths = {"vocab_size": len(WORDS), "num_hidden_layers": blocks, "num_attention_heads": 2}
    vocabulary = {word: id for id, word in enumerate(WORDS)}
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    tokenizer = {
        "version": "1.0",
        "added_tokens": [
            {"id": n, "content": WORDS[n], "special": True, **flags} for n in range(3)
        ],
        "pre_tokenizer": {"type": "WhitespaceSplit"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
        "model": {
            "type": "WordPiece",
            "vocab": vocabulary,
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
        },
    }
    for name, content in {
        "config.json": {"model_type": "bert", **sizes, **depths},
        "tokenizer.json": tokenizer,
        "sentence_bert_config.json": {"max_seq_length": 6},
        "1_Pooling/config.json": {pooling: True},
    }.items():
        (folder / name).write_text(json.dumps(content))
    return str(folder)


@pytest.mark.parametrize(
    ("mode", "pool"),
    [
        ("cls_token", lambda states: states[0]),
        ("max_tokens", lambda states: states.max(axis=0)),
        ("lasttoken", lambda states: states[-1]),
    ],
)
def test_a_network_keeps_its_own_pooling_and_length(tmp_path, mode, pool):
    import tensorflow as tf

    name = network(tmp_path, pooling=f"pooling_mode_{mode}")
    layer = registry.find(name, tfb.data.Examples(np.array(TEXTS, object), None, SPEC)).layer

    def window(text):
        ids = np.array([[1, *map(WORDS.index, text.split()), 2]])
        given = {"token_ids": ids, "padding_mask": ids * 0 + 1, "segment_ids": ids * 0}
        vector = pool(layer.backbone(given)["sequence_output"][0].numpy())
        return vector / np.linalg.norm(vector)

    text, total = "I typed the wrong PIN three times", 4 * window("I typed the wrong")
    total += 3 * window("PIN three times")
    ids = layer.tokenizer.padded([text])
    for given in (tf.constant([text, "PIN"]), tf.constant(ids)):
        np.testing.assert_allclose(layer(given)[0, :-1], total / np.linalg.norm(total), atol=1e-5)


def test_fine_tuning_changes_the_last_blocks_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(sentences, "_TUNED_BLOCKS", 1)
    name = network(tmp_path, blocks=2)
    settings = {"encoder": name, "fine_tune": True, "epochs": 2, "validation_split": 0.0}
    estimator = tfb.BoundaryClassifier(**settings).fit(TEXTS, LABELS)
    tuned = estimator.model_.encoder.layers[0].backbone
    fresh = registry.find(name, tfb.data.Examples(np.array(TEXTS, object), None, SPEC)).layer
    changed = [
        layer.name
        for layer, old in zip(tuned.layers, fresh.backbone.layers, strict=True)
        if not all(map(np.array_equal, layer.get_weights(), old.get_weights()))
    ]
    assert changed == ["transformer_layer_1"]
    stored = {example.input: example.label for example in estimator.model_.examples}
    assert stored.items() <= set(zip(TEXTS, LABELS, strict=True)) and len(stored) > 3
    chances = estimator.predict_proba(list(stored))
    assert estimator.classes_[chances.argmax(axis=1)].tolist() == list(stored.values())

    # Saved, stripped and quantised, it needs neither the folder nor the sentences.
    estimator.model_.strip()
    estimator.model_.save(tmp_path / "model.keras")
    (tmp_path / "tokenizer.json").unlink()
    path = tmp_path / "model.tflite"
    loaded = tfb.load_model(tmp_path / "model.keras")
    layers = loaded.encoder.layers[0].backbone.layers
    assert [layer.name for layer in layers if layer.trainable_weights] == changed
    tfb.export_tflite(loaded, path, quantize="dynamic")
    file = Classifier(path)
    answers = file.explain(list(stored))
    assert [answer.label for answer in answers] == list(stored.values())
    assert "text" not in answers[0].to_json()["neighbors"][0]
    file.enroll("Where is my money", "money")
    file.save(path)
    for content in (path.read_bytes(), (tmp_path / "model.keras").read_bytes()):
        assert not [text for text in [*TEXTS, "Where is my money"] if text.encode() in content]


def test_a_script_that_the_default_lacks_brings_the_multilingual_network(monkeypatch, caplog):
    def load(name):
        raise LookupError(name)

    monkeypatch.setattr(sentences, "_load", load)
    for foreign, wanted in ((1, "all-MiniLM-L6"), (8, "multilingual")):
        texts = np.array([*TEXTS, *["Где моя карта?"] * foreign, *[""] * 8], object)
        with pytest.raises(LookupError, match=wanted):
            registry.find(None, tfb.data.Examples(texts, None, SPEC))
    assert "25% of the texts are in scripts" in caplog.text


@pytest.mark.parametrize("settings", [{"encoder": "mlp"}, {"drop_stages": 1}])
def test_settings_for_other_kinds_are_refused(settings):
    with pytest.raises(BoundaryError, match="text"):
        tfb.train(tfb.data.Examples(TEXTS, LABELS, SPEC), **settings)
