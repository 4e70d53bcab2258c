"""Refuses pixels to a model that could only misread them."""

from typing import NoReturn

from tfboundary.data.spec import InputSpec
from tfboundary.errors import DataError


def refuse_unknown_scale(found: str, spec: InputSpec) -> NoReturn:
    raise DataError(
        f"The model was trained on {spec.dtype} arrays, so it does not know how to scale {found}. "
        f"Pass {spec.dtype} arrays of shape {spec.shape}, scaled as in training, or train on "
        "uint8 pixels with the scaling inside the encoder."
    )
