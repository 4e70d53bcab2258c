"""Takes a drawing's place and size out of it, inside the model."""

from typing import Any

import keras
import numpy as np
from keras import ops

from tfboundary.layers.distances import Tensor

# The output spans this many standard deviations of the ink on each side of its centre.
_REACH = 2.3


@keras.saving.register_keras_serializable(package="tfboundary")
class CentredInk(keras.layers.Layer):
    """Resamples [n, H, W, C] pictures to [n, side, side, 1] around their ink.

    Ink is the difference from `paper`, the background's value. Each axis is scaled by a blend of
    its own spread and the other's, so that a narrow stroke is widened but stays narrow. The
    resampling is two matrix products, which LiteRT has and a warp is not.
    """

    def __init__(self, side: int, paper: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.side, self.paper = side, paper

    def call(self, pictures: Tensor) -> Tensor:
        ink = ops.mean(ops.abs(pictures - self.paper), axis=3)
        rows, columns = (_moments(ops.sum(ink, axis=axis)) for axis in (2, 1))
        down = self._sampler(ink.shape[1], rows[0], 0.7 * rows[1] + 0.3 * columns[1])
        across = self._sampler(ink.shape[2], columns[0], 0.7 * columns[1] + 0.3 * rows[1])
        return ops.matmul(ops.matmul(down, ink), ops.transpose(across, (0, 2, 1)))[..., None]

    def _sampler(self, length: int, centre: Tensor, spread: Tensor) -> Tensor:
        """[n, side, length] bilinear weights."""
        places = centre + spread * np.linspace(-_REACH, _REACH, self.side, dtype="float32")
        return ops.relu(1.0 - ops.abs(places[:, :, None] - np.arange(length, dtype="float32")))

    def compute_output_shape(self, input_shape: Any) -> tuple[Any, ...]:
        return input_shape[0], self.side, self.side, 1

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "side": self.side, "paper": self.paper}


def _moments(profile: Tensor) -> tuple[Tensor, Tensor]:
    """The [n, 1] mean and standard deviation of places, weighted by [n, length] ink."""
    places = np.arange(profile.shape[1], dtype="float32")
    shares = profile / (ops.sum(profile, axis=1, keepdims=True) + 1e-3)
    centre = ops.sum(shares * places, axis=1, keepdims=True)
    variance = ops.sum(shares * ops.square(places - centre), axis=1, keepdims=True)
    return centre, ops.sqrt(variance + 1.0)
