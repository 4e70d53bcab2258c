"""TensorFlow's converter, applied to the encoder alone."""

import contextlib
import functools
import io
import logging
import re
import warnings
from collections.abc import Iterator

import keras
import numpy as np
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema

from tfboundary.data.kinds import kind_of
from tfboundary.data.spec import InputSpec
from tfboundary.errors import BoundaryError
from tfboundary.export import preprocessing, rewrite, versions, whitening
from tfboundary.litert import metadata, quiet
from tfboundary.litert.flatbuffer import unpack
from tfboundary.litert.layout import Layout
from tfboundary.training import stages

_LOG = logging.getLogger("tfboundary")
_UNCONVERTED = re.compile(
    r"'(?:tf|tfl)\.(\w+)' op|tf\.(\w+)\(tensor|failed to legalize \w+ 'tf\.(\w+)'"
)


def convert(
    encoder: keras.Layer,
    spec: InputSpec,
    layout: Layout,
    samples: np.ndarray | None = None,
) -> tuple[schema.ModelT, str]:
    """Returns a LiteRT model of the encoder in builtin operators, and the oldest runtime for it.

    Args:
        encoder: From a batch of inputs to their embeddings.
        spec: What one input looks like.
        layout: The quantisation, and the kind of file that it is for.
        samples: For int8, the inputs that set each tensor's range.

    Raises:
        BoundaryError: The encoder uses an operator that LiteRT lacks.
    """
    shape, dtype = layout.input_of(spec)
    inputs = tf.TensorSpec((1 if layout.takes_one_row else None, *shape), dtype, "inputs")
    head = stages.whitening(encoder)
    embed = functools.partial(stages.unwhitened if head else stages.encode, encoder)
    with _silence(), _in_float32(encoder):
        try:
            traced = tf.function(lambda x: embed(x), autograph=False).get_concrete_function(inputs)
            model = _quantized(traced, spec, layout.quantization, samples)
            notes = {each.name.decode(): model.buffers[each.buffer].data for each in model.metadata}
            stated = bytes(notes[metadata.RUNTIME]).rstrip(b"\0").decode() or "0"
            runtime = versions.lower(model, stated)
            rewrite.tidy(model, layout.static)
        except MemoryError:
            raise
        except Exception as error:  # The converter's own error type is private.
            raise BoundaryError(_explain(error)) from error
    return whitening.appended(model, head, layout) if head else model, runtime


def _quantized(
    traced: tf.types.experimental.ConcreteFunction,
    spec: InputSpec,
    quantize: str,
    samples: np.ndarray | None,
) -> schema.ModelT:
    # Given no owner of the weights, it freezes them, at half the cost of going by a SavedModel.
    converter = tf.lite.TFLiteConverter.from_concrete_functions([traced])
    if quantize == "none":
        return unpack(converter.convert())
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    has_one_scale = kind_of(spec).has_one_scale
    if quantize == "int8":
        assert samples is not None
        rows = _without_gaps(samples)
        converter.representative_dataset = lambda: ([row[None]] for row in rows)
        # This is the one public way to leave some operators in float.
        debugger = tf.lite.experimental.QuantizationDebugger(converter=converter)
        calibrated = unpack(debugger.calibrated_model)
        delicate = [*preprocessing.find(calibrated, has_one_scale), *preprocessing.head(calibrated)]
        debugger.options.denylisted_nodes = [name.decode() for name in delicate]
        return unpack(debugger.get_nondebug_quantized_model())
    if quantize == "float16":
        converter.target_spec.supported_types = [tf.float16]
    model = unpack(converter.convert())
    if spec.dtype not in ("uint8", "object"):
        preprocessing.restore(model, _quantized(traced, spec, "none", None), has_one_scale)
    return model


def _without_gaps(samples: np.ndarray) -> np.ndarray:
    """The calibrator refuses NaN, so each column's median stands in for its missing values."""
    if samples.dtype.kind != "f" or not np.isnan(samples).any():
        return samples
    medians = np.nan_to_num(np.nanquantile(samples, 0.5, axis=0, method="lower"))
    return np.where(np.isnan(samples), medians, samples).astype(samples.dtype)


def _explain(error: Exception) -> str:
    if re.search(r"Assign\w*VariableOp", str(error)):
        return (
            "The encoder cannot be exported: it keeps state, so it would change from one call to "
            "the next. Replace the layer that does, or that is random at inference."
        )
    names = sorted(
        {"".join(groups) for groups in _UNCONVERTED.findall(str(error))} - {"Placeholder"}
    )
    if names:
        is_recurrent = any(name.startswith(("TensorList", "CudnnRNN")) for name in names)
        hint = " A recurrent layer converts with unroll=True." if is_recurrent else ""
        return (
            f"The encoder cannot be exported: LiteRT has no builtin operator for "
            f"{', '.join(names)} as it is used here. Replace the layer that needs it.{hint}"
        )
    lines = [line.strip() for line in str(error).splitlines() if line.strip()] or [repr(error)]
    return f"The encoder cannot be exported: {lines[0][:400]}"


@contextlib.contextmanager
def _silence() -> Iterator[None]:
    """Moves all that the converter prints, from Python and from C++, to the debug log."""
    native: list[bytes] = []
    printed = io.StringIO()
    try:
        with (
            quiet.diverted(1, native.append),
            quiet.diverted(2, native.append),
            contextlib.redirect_stdout(printed),
            contextlib.redirect_stderr(printed),
            warnings.catch_warnings(action="ignore"),
            _muted("absl"),
            _muted("tensorflow"),
        ):
            yield
    finally:
        text = printed.getvalue() + b"".join(native).decode(errors="replace")
        _LOG.debug("The converter said:\n%s", text)


@contextlib.contextmanager
def _muted(name: str) -> Iterator[None]:
    def drop(record: logging.LogRecord) -> bool:
        return False

    logging.getLogger(name).addFilter(drop)
    try:
        yield
    finally:
        logging.getLogger(name).removeFilter(drop)


def mixed_layers(encoder: keras.Layer) -> list[keras.Layer]:
    # Keras has no public way to reach the layers inside a layer that is not a model.
    return [
        layer
        for layer in encoder._flatten_layers()
        if layer.dtype_policy.name in ("mixed_float16", "mixed_bfloat16")
    ]


@contextlib.contextmanager
def _in_float32(encoder: keras.Layer) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for layer in mixed_layers(encoder):
            stack.callback(setattr, layer, "dtype_policy", layer.dtype_policy)
            layer.dtype_policy = "float32"
        yield


@contextlib.contextmanager
def without_tensor_float_32() -> Iterator[None]:
    """A recent GPU otherwise rounds the factors of some products, by their shapes, to ten bits."""
    was_on = tf.config.experimental.tensor_float_32_execution_enabled()
    tf.config.experimental.enable_tensor_float_32_execution(False)
    try:
        yield
    finally:
        tf.config.experimental.enable_tensor_float_32_execution(was_on)
