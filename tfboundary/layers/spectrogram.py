"""Turns a waveform into a spectrogram inside the model."""

from typing import Any

import keras
import numpy as np
from keras import ops

from tfboundary.data.signals import bands
from tfboundary.layers.distances import Tensor


@keras.saving.register_keras_serializable(package="tfboundary")
class LogMel(keras.layers.Layer):
    """Turns [n, samples] at `rate` Hz into [n, frames, bands] levels from 0 to 1.

    The loudest cell of each input is 1, so loudness does not matter. The filters are applied as one
    convolution, which microcontrollers and browsers have and a Fourier transform is not.
    """

    def __init__(self, rate: float, **kwargs: Any) -> None:
        # A weak band is far below what a 16-bit float can tell from a strong one.
        super().__init__(**{**kwargs, "dtype": "float32"})
        self.rate, self._filters = rate, bands.filters(rate)

    def call(self, waves: Tensor) -> Tensor:
        step = self._filters.shape[1]
        steps = waves.shape[1] // step
        pieces = ops.reshape(waves[:, : steps * step], (-1, steps, 1, step))
        parts = ops.conv(pieces, self._filters[:, None], padding="same")
        power = ops.average_pool(parts * parts, (bands.STEPS_A_FRAME, 1))
        power = ops.reshape(power, (-1, steps // bands.STEPS_A_FRAME, 2 * bands.COUNT))
        power = power[:, :, : bands.COUNT] + power[:, :, bands.COUNT :]
        loudest = ops.maximum(ops.max(power, axis=(1, 2), keepdims=True), bands.SILENCE)
        return ops.log(power / loudest * bands.RANGE + 1.0) * float(1 / np.log(bands.RANGE))

    def compute_output_shape(self, input_shape: tuple[int, int]) -> tuple[int, int, int]:
        frame = self._filters.shape[1] * bands.STEPS_A_FRAME
        return input_shape[0], input_shape[1] // frame, bands.COUNT

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "rate": self.rate}
