"""`classifier.where` as LiteRT operators, for a browser, which cannot cut a model from a file."""

from typing import NamedTuple

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tfboundary.classifier.where import blur
from tfboundary.litert.flatbuffer import operator_name
from tfboundary.litert.graph import Graph, Value

_TINY = np.float32(1e-30)


class Pooled(NamedTuple):
    """The tensors of an encoder that ends in `export.whitening`, by the names that they have there.

    Attributes:
        maps: Those whose means over positions are the features, in their order.
        centred: The features, scaled and less the offset.
        taken: What the whitening takes away from those.
    """

    maps: list[Value]
    scale: Value
    offset: Value
    centred: Value
    matrix: Value
    cuts: Value
    sizes: Value
    along: Value
    taken: Value

    def shares(
        self, graph: Graph, embedding: Value, direction: Value, score: Value, side: tuple[int, ...]
    ) -> Value:
        """[1, height, width] a score shared out as the inner product with a direction is."""
        weights, start = self._pulled_back(graph, direction, embedding), 0
        # Maps of one size are added up before they are blurred.
        by_size: dict[tuple[int, ...], Value] = {}
        for each in self.maps:
            _, rows, columns, channels = each.shape
            own = graph.gather(weights, np.arange(start, start := start + channels, dtype="i4"), 1)
            if each.dtype != "float32":
                each = graph.op("DEQUANTIZE", [each], each.shape, "float32", version=2)
            cells = graph.dot(graph.reshape(each, rows * columns, channels), own)
            earlier = by_size.get((rows, columns))
            by_size[rows, columns] = graph.add(earlier, cells) if earlier else cells

        shares = graph.div(graph.reshape(score, 1, 1), np.float32(side[0] * side[1]))
        for (rows, columns), cells in by_size.items():
            cells = graph.sub(cells, graph.reduce("MEAN", cells, 0, keep=True))
            down = (blur(side[0], rows) / rows).astype(np.float32)
            across = (blur(side[1], columns) / columns).astype(np.float32)
            cells = graph.project(graph.reshape(cells, rows, columns), across)
            shares = graph.add(shares, graph.matmul(down, cells))
        return graph.expand(shares, 0)

    def _pulled_back(self, graph: Graph, direction: Value, embedding: Value) -> Value:
        width, rank = self.centred.shape[1], self.along.shape[1]
        main, look = np.split(np.arange(embedding.shape[1], dtype=np.int32), [width])

        def gained(before: Value, columns: np.ndarray) -> Value:
            gain = graph.dot(before, graph.gather(embedding, columns, 1))
            gain = graph.div(gain, graph.add(graph.dot(before, before), _TINY))
            return graph.mul(graph.gather(direction, columns, 1), gain)

        weights = gained(graph.sub(self.centred, self.taken), main)
        looks = gained(graph.gather(self.along, look - width, 1), look)
        looks = graph.project(looks, np.eye(rank, len(look), dtype=np.float32))
        taken = graph.sub(graph.div(graph.project(weights, self.matrix), self.sizes), looks)
        taken = graph.matmul(graph.mul(taken, self.cuts), self.matrix)
        return graph.mul(graph.sub(weights, taken), self.scale)


class _OtherEncoderError(Exception):
    """It is not a whitening of means over positions."""


class Reader:
    """Reads an encoder's operators backwards, and sees through changes of number format."""

    def __init__(self, encoder: schema.ModelT) -> None:
        self._model, self._main = encoder, encoder.subgraphs[0]
        operators = self._main.operators or ()
        self._makers = {int(made): each for each in operators for made in each.outputs}

    def pooled(self) -> Pooled | None:
        products = [made for made in self._makers if self._name(made) == "BATCH_MATMUL"]
        if not products:
            return None
        try:
            factors, matrix = self._inputs(taken := products[-1], "BATCH_MATMUL")
            along, sizes = self._inputs(factors, "DIV")
            projected, cuts = self._inputs(along, "MUL")
            centred = self._inputs(projected, "FULLY_CONNECTED")[0]
            scaled, offset = self._inputs(centred, "SUB")
            features, scale = self._inputs(scaled, "MUL")
            maps = self._averaged(features)
        except _OtherEncoderError:
            return None
        rest = scale, offset, centred, matrix, cuts, sizes, along, taken
        return Pooled(list(map(self._value, maps)), *map(self._value, rest))

    def constant(self, value: Value) -> np.ndarray:
        found = self._main.tensors[self._source(value.index)]
        dtype = "i1" if found.type == schema.TensorType.INT8 else "<f4"
        return np.frombuffer(self._model.buffers[found.buffer].data, dtype).reshape(found.shape)

    def _inputs(self, tensor: int, operator: str) -> list[int]:
        if self._name(tensor := self._source(tensor)) != operator:
            raise _OtherEncoderError
        return list(map(int, self._makers[tensor].inputs))

    def _averaged(self, tensor: int) -> list[int]:
        """The maps whose means lie side by side in the tensor."""
        if self._name(self._source(tensor)) == "CONCATENATION":
            parts = self._inputs(tensor, "CONCATENATION")
            return [each for part in parts for each in self._averaged(part)]
        source = self._inputs(tensor, "MEAN")[0]
        if len(self._main.tensors[source].shape) != 4:
            raise _OtherEncoderError
        return [source]

    def _value(self, tensor: int) -> Value:
        found = self._main.tensors[tensor]
        dtype = "int8" if found.type == schema.TensorType.INT8 else "float32"
        return Value(tensor, tuple(map(int, found.shape)), dtype)

    def _source(self, tensor: int) -> int:
        while self._name(tensor) in ("QUANTIZE", "DEQUANTIZE"):
            tensor = self._makers[tensor].inputs[0]
        return int(tensor)

    def _name(self, tensor: int) -> str | None:
        maker = self._makers.get(int(tensor))
        return maker and operator_name(self._model, maker)
