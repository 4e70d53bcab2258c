"""Cuts from any file's encoder a second model, which gives what a map of where needs."""

import numpy as np

from tfboundary.classifier.where import Pooling
from tfboundary.litert.assembly import encoder_of
from tfboundary.litert.flatbuffer import ModelBuilder, drop_idle_operators
from tfboundary.litert.layout import Layout
from tfboundary.litert.session import open_interpreter
from tfboundary.litert.where import Reader


def pooling_of(content: bytes, layout: Layout) -> Pooling | None:
    encoder = encoder_of(content, layout.encoder)
    reader = Reader(encoder)
    if not (pooled := reader.pooled()):
        return None
    scale, offset, matrix, cuts, sizes = map(
        reader.constant, (pooled.scale, pooled.offset, pooled.matrix, pooled.cuts, pooled.sizes)
    )
    encoder.subgraphs[0].outputs = [each.index for each in pooled.maps]
    drop_idle_operators(encoder.subgraphs[0])
    model = ModelBuilder(encoder, Layout())
    model.subgraphs = encoder.subgraphs
    interpreter = open_interpreter(bytes(model.pack({})))
    (taken,) = interpreter.get_input_details()

    def maps_of(query: np.ndarray) -> list[np.ndarray]:
        interpreter.set_tensor(taken["index"], query.astype(taken["dtype"]).reshape(taken["shape"]))
        interpreter.invoke()
        found = []
        for output in interpreter.get_output_details():
            step, zero = output["quantization"]
            found.append(
                (interpreter.get_tensor(output["index"])[0] - np.float32(zero)) * (step or 1)
            )
        return found

    return Pooling(maps_of, scale, offset, matrix / sizes[:, None], cuts * sizes)
