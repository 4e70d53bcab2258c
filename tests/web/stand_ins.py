"""Tiny models of each kind under the centre rule, built without TensorFlow."""

import io
import json
import wave

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tfboundary.data.spec import InputSpec
from tfboundary.data.text.tokenizer import Tokenizer
from tfboundary.litert import assembly
from tfboundary.litert.flatbuffer import ModelBuilder, unpack
from tfboundary.litert.graph import Graph
from tfboundary.litert.layout import Layout
from tfboundary.runtime import Classifier
from tfboundary.store.centres import Centres
from tfboundary.store.store import Rule, Store, StoredExample

RATE, PITCHES = 8000, (400, 800, 1600, 2400)
WORDS = [
    "[UNK]",
    "[CLS]",
    "[SEP]",
    "my",
    "card",
    "##s",
    "is",
    "lost",
    "late",
    "cafe",
    "猫",
    "犬",
    ",",
]


def photos(path, trained=(), **layout):
    """The embedding is the mean colour. `trained` has a label and a colour for each class."""

    def embed(graph, pixels):
        pixels = graph.reshape(pixels, 1, 70 * 70, 3)
        return graph.mul(graph.reduce("SUM", pixels, 1), np.float32(1 / 255 / 70**2))

    examples = [
        StoredExample(id, label, np.float32([*colour, 0]) / 255, f"{label}.gif", False, picture)
        for id, (label, colour) in enumerate(trained)
        for picture in [np.full((70, 70, 3), colour, np.uint8)]
    ]
    return _model(path, InputSpec.of((70, 70, 3), "uint8"), embed, 3, examples, **layout)


def wide_photos(path, capacity=1000):
    """The embedding is the pixels, and it is as wide as an untaught site's."""

    def embed(graph, pixels):
        return graph.mul(graph.reshape(pixels, 1, 5043), np.float32(1 / 255 / 70))

    return _model(path, InputSpec.of((41, 41, 3), "uint8"), embed, 5043, capacity=capacity)


def sounds(path):
    """The embedding is the clip's loudness at each of four pitches, in its two halves."""
    times = np.arange(RATE // 2) / RATE
    waves = [f(2 * np.pi * hertz * times) for f in (np.sin, np.cos) for hertz in PITCHES]
    halves = np.float32([times < 0.25, times >= 0.25])
    filters = (np.float32(waves)[:, None] * halves).reshape(16, -1)

    def embed(graph, clip):
        parts = graph.project(clip, filters)
        power = graph.reduce("SUM", graph.reshape(graph.mul(parts, parts), 1, 2, 8), 1)
        total = graph.add(graph.reduce("SUM", power, 1, keep=True), np.float32(1e-9))
        return graph.div(power, total)

    return _model(path, InputSpec("sound", (RATE // 2,), "float32", rate=RATE), embed, 8)


def tones(*pitches, rate=RATE, pause=0.7):
    """A WAV file of short tones, with faint noise before, between and after."""
    times, gap = np.arange(rate // 4) / rate, np.zeros(round(pause * rate))
    parts = [np.r_[gap, np.sin(2 * np.pi * hertz * times) / 4] for hertz in pitches]
    samples = np.concatenate([*parts, gap])
    samples += np.random.default_rng(0).normal(0, 1e-3, len(samples))
    stream = io.BytesIO()
    with wave.open(stream, "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes((samples * 2**15).astype("<i2").tobytes())
    return stream.getvalue()


def texts(path):
    """The embedding is how often each word comes among the first eight."""
    marks = {"cls": ["[CLS]", 1], "sep": ["[SEP]", 2]}
    definition = {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {"type": "BertNormalizer", "lowercase": True, "strip_accents": None}
        | {"clean_text": True, "handle_chinese_chars": True},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", **marks},
        "decoder": None,
        "model": {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##"}
        | {"max_input_chars_per_word": 100, "vocab": {word: n for n, word in enumerate(WORDS)}},
    }

    def embed(graph, ids):
        first = graph.reshape(graph.gather(ids, np.arange(8, dtype=np.int32), 1), 1, 8, 1)
        found = graph.each("EQUAL", first, np.arange(len(WORDS), dtype=np.float32))
        return graph.mul(graph.reduce("SUM", graph.cast(found, "float32"), 1), np.float32(0.1))

    tokenizer = Tokenizer.of_whole_texts(json.dumps(definition))
    return _model(path, InputSpec("text", (), "object"), embed, len(WORDS), tokenizer=tokenizer)


def _model(path, spec, embed, width, examples=(), capacity=40, **options):
    layout = Layout(encoder_fingerprint="stand-in", target="web", capacity=capacity, **options)
    builder = ModelBuilder(schema.ModelT(buffers=[schema.BufferT()]), Layout())
    graph = Graph(builder, "main")
    shape, dtype = layout.input_of(spec)
    inputs = graph.tensor((1, *shape), dtype, "inputs")
    features = embed(graph, graph.cast(inputs, "float32"))
    # The rule wants a look, which here is one column of zeros.
    graph.close([inputs], [graph.concatenate([features, np.zeros((1, 1), "f4")], 1)])

    means = np.float32([each.embedding for each in examples]).reshape(-1, width + 1)
    store = Store(
        spec,
        np.array([each.label for each in examples] or np.zeros(0, np.int64)),
        tuple(examples),
        "stand-in",
        Rule(temperature=0.3, threshold=2.0, look_columns=1),
        centres=Centres(means, np.full(len(means), 5), 0.02, length=0.9),
        next_id=len(examples),
    )
    path.write_bytes(assembly.assemble(unpack(bytes(builder.pack({}))), layout, store))
    return Classifier(path)
