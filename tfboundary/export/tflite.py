"""From a trained model to a checked `.tflite` file."""

import dataclasses
import hashlib
import logging
import math
import numbers
import os
from typing import TYPE_CHECKING

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tfboundary.classifier import calibration
from tfboundary.classifier.base import ExampleClassifier, engine_of
from tfboundary.classifier.votes import Votes
from tfboundary.data.examples import Rows
from tfboundary.data.kinds import kind_of
from tfboundary.data.labels import class_indices
from tfboundary.errors import BoundaryError
from tfboundary.export import convert, verify
from tfboundary.export.report import ExportReport
from tfboundary.litert import assembly
from tfboundary.litert.layout import QUANTIZATIONS, Layout
from tfboundary.litert.session import Session
from tfboundary.paths import PathLike, check_ending, write_atomically
from tfboundary.runtime.classifier import succeeding
from tfboundary.store.pictures import compacted
from tfboundary.store.store import Store
from tfboundary.store.store_format import rounded
from tfboundary.training.live_store import LiveStore

if TYPE_CHECKING:
    from tfboundary.training.model import BoundaryModel

_LOG = logging.getLogger("tfboundary")
_RANGE_ROWS = 500
_NOTABLE_POINTS = 1.5
_LEAST_AGREEMENT = 0.9
# What marks a pretrained network: so many frozen kernels, with so many weights in all.
_DEEP_LAYERS, _LARGE_WEIGHTS = 8, 100_000


def export_tflite(
    model: "BoundaryModel",
    path: PathLike,
    *,
    quantize: str | None = "auto",
    data: object = None,
    capacity: int | None = None,
    static: bool = False,
    private: bool = False,
    target: str = "litert",
) -> ExportReport:
    """Writes the encoder and the stored examples as one file, once it has been run and checked.

    Args:
        model: A `BoundaryModel` that has stored examples.
        path: Where to write. Examples that were enrolled in a file already there are carried over.
            If anything fails, that file is left as it was.
        quantize: "none" (or None), "float16", "dynamic" or "int8". This applies to the encoder
            alone, which then embeds the stored examples again. "auto" is "dynamic" for a pretrained
            network if the answers then agree with the model's, and otherwise "none".
        data: Held-out rows, as `tfboundary.data.Examples`, a tuple `(x, y)`, a batched `tf.data`
            dataset or bare inputs. They set the ranges of int8 and are used to compare the file
            with the model. If labelled, they also set a quantised file's unknown threshold, which
            is otherwise adjusted from the model's. By default, altered copies of the stored
            examples are compared.
        capacity: Makes room for this many examples in all, and adds signatures with which an app
            can enroll and forget. For a set only.
        static: Writes one signature with a batch of one, for microcontrollers. For a set only.
        private: Keeps raw inputs, thumbnails and source names out of the file, now and after
            later enrolments.
        target: "litert" for LiteRT's own bindings. "web" for LiteRT.js, Flutter and React Native:
            the same signatures at a batch of one, with int32 in place of int64 and bool.
            "mediapipe" for MediaPipe's `ImageClassifier`, which needs pictures and a set.

    Returns:
        The file's size, latency, agreement with the model, threshold and oldest runtime.

    Raises:
        BoundaryError: The options do not suit the model, the encoder cannot be converted, or a
            float file does not answer as the model does.

    >>> report = tfb.export_tflite(model, "model.tflite", quantize="dynamic", data=(x, y))
    >>> report.compared_on, report.agreement > 0.95
    ('data', True)
    """
    layout = Layout(
        quantization="none" if quantize is None or quantize == "auto" else quantize,
        capacity=int(capacity) if isinstance(capacity, numbers.Integral) else capacity,
        static=bool(static),
        private=bool(private),
        target=target,
    )
    live = engine_of(model) if isinstance(model, ExampleClassifier) else None
    if not isinstance(live, LiveStore):
        raise BoundaryError(f"Only a BoundaryModel can be exported, not a {type(model).__name__}.")
    layout = dataclasses.replace(layout, tokenizer=live.tokenizer)
    check_ending(path, ".tflite")
    with live.using_store() as store, convert.without_tensor_float_32():
        layout.check(store)
        rows = verify.trial_rows(store, data)
        expected = live.vote_rows(rows.inputs) if len(store) else None

        def build(quantization: str) -> tuple[Session, float]:
            wanted = dataclasses.replace(layout, quantization=quantization)
            return _build(model, store, wanted, rows, expected)

        is_chosen = quantize == "auto" and not static and _is_worth_quantising(model, store)
        session, agreement = build("dynamic" if is_chosen else layout.quantization)
        if is_chosen and agreement < _LEAST_AGREEMENT:
            _LOG.info(
                "Quantised, only %.0f%% of the answers were the model's, so the file stays "
                "float32. To shrink it anyway, set quantize to float16 or dynamic.",
                100 * agreement,
            )
            session, agreement = build("none")
        rivals = [build("none")[0]] if quantize == "int8" else []

    latency, *float_latency = verify.latencies_us([session, *rivals], rows.inputs[:1])
    if float_latency and latency > float_latency[0]:
        _LOG.warning("On this machine, int8 is slower than float32. Time both on your device.")
    with succeeding(path, session) as session:
        write_atomically(path, session.content)
    threshold, quantization = session.store.rule.threshold, session.layout.quantization
    state = (
        "kept" if quantization == "none" else "adjusted" if rows.labels is None else "recalibrated"
    )
    return ExportReport(
        path=os.fspath(path),
        bytes=len(session.content),
        quantization=quantization,
        stored_examples=len(session.store),
        latency_us=latency,
        agreement=agreement,
        compared_rows=len(rows.inputs),
        compared_on=rows.name,
        threshold=threshold,
        threshold_state="unset" if threshold is None else state,
        oldest_runtime=session.layout.oldest_runtime,
        float_latency_us=next(iter(float_latency), None),
    )


def _is_worth_quantising(model: "BoundaryModel", store: Store) -> bool:
    """Whether it has a deep network that was trained elsewhere, and the inputs to embed again."""
    kernels = [each for each in model.encoder.non_trainable_weights if len(each.shape) > 1]
    is_deep = len(kernels) >= _DEEP_LAYERS
    is_large = sum(math.prod(each.shape) for each in kernels) >= _LARGE_WEIGHTS
    has_inputs = all(each.input is not None for each in store.examples)
    return is_deep and is_large and (has_inputs or kind_of(store.spec).is_text)


def _build(
    model: "BoundaryModel",
    store: Store,
    layout: Layout,
    rows: verify.TrialRows,
    expected: Votes | None,
) -> tuple[Session, float]:
    """The file, checked and loaded, and the share of its answers that are the `expected` ones."""
    quantize, (inputs, labels, _) = layout.quantization, rows
    # Rounding a text network moves its embeddings so little that those without a text can stay.
    can_stay = layout.tokenizer and any(each.input is None for each in store.examples)
    samples = raw = None if quantize == "none" or can_stay else store.raw_inputs("Quantising")
    if raw is not None and (rows.name == "data" or not len(raw)):
        samples = np.concatenate([_sample(raw), _sample(inputs)])
    encoder, runtime = convert.convert(model.encoder, store.spec, layout, samples)
    layout = dataclasses.replace(layout, encoder_runtime=runtime)

    def load(store: Store) -> Session:
        signed = dataclasses.replace(layout, encoder_fingerprint=store.fingerprint)
        return Session(assembly.assemble(encoder, signed, store))

    with verify.interpreter_errors_explained():
        store = store.replace(examples=tuple(compacted(e, store.spec) for e in store.examples))
        session = load(store)
        if expected is None:  # An untaught model has no answers to compare.
            fingerprint = store.fingerprint if raw is None else _fingerprint(encoder)
            verify.embed(session, inputs)
            return load(store.replace(fingerprint=fingerprint)), 1.0
        if raw is not None:
            store = _for_rounded_encoder(store, verify.embed(session, raw), _fingerprint(encoder))
            session = load(store)
        elif quantize != "none":
            session = load(store := store.replace(fingerprint=_fingerprint(encoder)))
        found = verify.vote(session, inputs)
        if quantize == "none":
            verify.check_float(model, session, inputs, expected, found)
        elif labels is not None:
            truth = class_indices(labels, store.classes)
            _warn_of_loss(quantize, expected.winners == truth, found.winners == truth)
            session = load(calibration.calibrated(store, found, truth))
        elif quantize == "int8":
            _LOG.warning(
                "int8 can cost a deep network more than %g points of accuracy. To measure that, "
                "export with labelled held-out data.",
                _NOTABLE_POINTS,
            )
        if layout.target == "mediapipe":
            verify.check_mediapipe(session, inputs)
    return session, float(np.mean(found.winners == expected.winners))


def _for_rounded_encoder(store: Store, embeddings: np.ndarray, fingerprint: str) -> Store:
    """With the examples' new embeddings, and the centres and the threshold to match."""
    moved = store.reembedded(embeddings, fingerprint)
    if centres := store.centres:
        # Only the shift that all the examples share: that of a class's own few is mostly noise.
        shift = np.mean(embeddings - [example.embedding for example in store.examples], axis=0)
        codes, scales = rounded(centres.means + shift * (centres.counts > 0)[:, None])
        moved = moved.replace(centres=dataclasses.replace(centres, means=codes * scales[:, None]))
    return calibration.carried_over(store, moved)


def _warn_of_loss(quantize: str, model_right: np.ndarray, file_right: np.ndarray) -> None:
    if (points := 100 * (model_right.mean() - file_right.mean())) > _NOTABLE_POINTS:
        _LOG.warning(
            "%s costs %.1f points of accuracy on these rows: %.1f%% against the model's %.1f%%. "
            "Try %s.",
            *(quantize, points, 100 * file_right.mean(), 100 * model_right.mean()),
            QUANTIZATIONS[QUANTIZATIONS.index(quantize) - 1],
        )


def _sample(inputs: Rows) -> np.ndarray:
    return inputs[np.sort(np.random.default_rng(0).permutation(len(inputs))[:_RANGE_ROWS])]


def _fingerprint(encoder: schema.ModelT) -> str:
    """Covers the operators' weights and scales, as int8 ranges alone change the embeddings."""
    digest = hashlib.blake2b(digest_size=16)
    for buffer in encoder.buffers:
        digest.update(b"" if buffer.data is None else buffer.data.tobytes())
    for tensor in (tensor for graph in encoder.subgraphs for tensor in graph.tensors):
        if tensor.quantization and tensor.quantization.scale is not None:
            digest.update(np.array([tensor.quantization.scale, tensor.quantization.zeroPoint]).data)
    return digest.hexdigest()
