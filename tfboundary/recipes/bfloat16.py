"""Mixed precision for the training steps alone, so that what is stored and saved is float32."""

import logging

import keras

from tfboundary.data import InputSpec
from tfboundary.training import stages

_LOG = logging.getLogger("tfboundary")
_WEIGHTED = (
    keras.layers.Dense,
    keras.layers.Conv2D,
    keras.layers.DepthwiseConv2D,
    keras.layers.SeparableConv2D,
    keras.layers.BatchNormalization,
)
_BETWEEN = (keras.layers.MaxPooling2D, keras.layers.ReLU)


class InBfloat16(keras.callbacks.Callback):
    """Puts the middle of an encoder under `mixed_bfloat16` while `fit`'s loop runs."""

    def __init__(self, encoder: keras.Layer, spec: InputSpec) -> None:
        super().__init__()
        layers = [
            layer
            for layer in stages.descendants(encoder)
            if layer.trainable and isinstance(layer, _WEIGHTED + _BETWEEN)
        ]
        weighted = [n for n, layer in enumerate(layers) if isinstance(layer, _WEIGHTED)] or [0]
        # Eight bits hold a pixel, but not an unscaled column or the embedding.
        first = 0 if spec.dtype == "uint8" else weighted[0] + 1
        self._policies = [(layer, layer.dtype_policy) for layer in layers[first : weighted[-1]]]
        if not self._policies:
            _LOG.warning("bfloat16 has no effect, since only the ends of this encoder train.")

    def on_train_begin(self, logs: object = None) -> None:
        for layer, _ in self._policies:
            layer.dtype_policy = "mixed_bfloat16"

    def on_train_end(self, logs: object = None) -> None:
        for layer, policy in self._policies:
            layer.dtype_policy = policy
