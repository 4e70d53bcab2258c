"""A small builder of LiteRT subgraphs, with just the operators that the head uses."""

import copy
import dataclasses
from collections.abc import Callable, Sequence

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tfboundary.litert.flatbuffer import ModelBuilder, drop_idle_operators, new_operator

BATCH = -1
_TYPE_NAMES = {code: name.lower() for name, code in vars(schema.TensorType).items()}
_COMPARISONS = ("EQUAL", "LESS", "GREATER", "GREATER_EQUAL")
_ARITHMETIC_OPTIONS = {"ADD": "Add", "SUB": "Sub", "MUL": "Mul", "DIV": "Div"}
_CALLEE_FIELDS = (
    "condSubgraphIndex",
    "bodySubgraphIndex",
    "thenSubgraphIndex",
    "elseSubgraphIndex",
)


@dataclasses.dataclass(frozen=True)
class Value:
    """A tensor of one subgraph. An axis of any size is `BATCH` in its shape."""

    index: int
    shape: tuple[int, ...]
    dtype: str


# A constant is given as a NumPy array or scalar of the right type.
Operand = Value | np.ndarray | np.generic


class Graph:
    """A new subgraph of `model`."""

    def __init__(self, model: ModelBuilder, name: str) -> None:
        self.model, self.name, self.number = model, name, len(model.subgraphs)
        self._graph = schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[], name=name)
        self._inputs: dict[str, Value] = {}
        model.subgraphs.append(self._graph)

    def encode(
        self,
        encoder: schema.ModelT,
        width: int,
        feed: Callable[["Graph", Value], Value] | None = None,
    ) -> Value:
        """Begins this graph with `inputs` and the encoder, and returns the embeddings.

        `feed` may compute what the encoder takes from another input, which it returns.
        """
        batch = 1 if self.model.layout.takes_one_row else BATCH
        main, *callees = encoder.subgraphs
        # A loop body is sized for its caller's batch, so each signature needs its own.
        offset = len(self.model.subgraphs) - 1
        for callee in map(copy.copy, callees):
            callee.operators = [_calling(each, offset) for each in callee.operators or ()]
            self.model.subgraphs.append(callee)
        self._graph.tensors = list(main.tensors)
        tensor = main.tensors[main.inputs[0]]
        shape = (batch, *map(int, tensor.shape[1:]))
        taken = Value(int(main.inputs[0]), shape, _TYPE_NAMES[tensor.type])
        self._take("inputs", feed(self, taken) if feed else taken)
        self._graph.operators += [_calling(each, offset) for each in main.operators or ()]
        return Value(int(main.outputs[0]), (batch, width), "float32")

    @property
    def inputs(self) -> list[Value]:
        return list(self._inputs.values())

    def input(self, name: str, shape: Sequence[int], dtype: str) -> Value:
        """A new input of this graph's signature."""
        return self._take(name, self.tensor(shape, dtype, name))

    def sign(self, outputs: dict[str, Value]) -> None:
        """Ends this graph as the signature of the same name."""
        edge_type = self.model.layout.edge_type
        outputs = {name: self.cast(x, edge_type(x.dtype)) for name, x in outputs.items()}
        self.close(self.inputs, list(outputs.values()))
        drop_idle_operators(self._graph)  # MediaPipe aborts at one.
        self.model.signatures.append(
            schema.SignatureDefT(
                inputs=[schema.TensorMapT(name, x.index) for name, x in self._inputs.items()],
                outputs=[schema.TensorMapT(name, x.index) for name, x in outputs.items()],
                signatureKey=self.name,
                subgraphIndex=self.number,
            )
        )
        for name, value in outputs.items():
            self._graph.tensors[value.index] = copy.copy(self._graph.tensors[value.index])
            self._graph.tensors[value.index].name = name

    def _take(self, name: str, value: Value) -> Value:
        self._inputs[name] = value
        if (dtype := self.model.layout.edge_type(value.dtype)) != value.dtype:
            self._inputs[name] = self.tensor(value.shape, dtype, name)
            self.emit("CAST", [self._inputs[name]], [value])
        return value

    def close(self, inputs: Sequence[Value], outputs: Sequence[Value]) -> None:
        """Ends a graph that an operator calls."""
        self._graph.inputs = [value.index for value in inputs]
        self._graph.outputs = [value.index for value in outputs]

    def tensor(self, shape: Sequence[int], dtype: str, name: str = "", buffer: int = 0) -> Value:
        self._graph.tensors.append(
            schema.TensorT(
                shape=[abs(size) for size in shape],
                shapeSignature=list(shape) if BATCH in shape else None,
                type=getattr(schema.TensorType, dtype.upper()),
                buffer=buffer,
                name=name or f"head/{len(self._graph.tensors)}",
                hasRank=True,
            )
        )
        return Value(len(self._graph.tensors) - 1, tuple(shape), dtype)

    def value(self, operand: Operand, name: str = "") -> Value:
        """A constant. One with a name has a buffer of its own, which a program may replace."""
        if isinstance(operand, Value):
            return operand
        data = np.asarray(operand, operand.dtype.newbyteorder("<")).tobytes()
        buffer = self.model.buffer(data, is_shared=not name)
        return self.tensor(operand.shape, operand.dtype.name, name, buffer)

    def dequantized(self, codes: np.ndarray) -> Value:
        """int8 constants as floats, which LiteRT converts once."""
        constant = self.value(codes)
        parameters = schema.QuantizationParametersT(scale=[1.0], zeroPoint=[0])
        self._graph.tensors[constant.index].quantization = parameters
        return self.op("DEQUANTIZE", [constant], codes.shape, "float32", version=2)

    def emit(
        self,
        name: str,
        inputs: Sequence[Operand],
        outputs: Sequence[Value],
        options: object = None,
        version: int = 1,
    ) -> None:
        given, made = [self.value(x).index for x in inputs], [x.index for x in outputs]
        self._graph.operators.append(new_operator(self.model, name, given, made, options, version))

    def op(
        self,
        name: str,
        inputs: Sequence[Operand],
        shape: Sequence[int],
        dtype: str | np.dtype,
        options: object = None,
        version: int = 1,
    ) -> Value:
        output = self.tensor(shape, str(dtype))
        self.emit(name, inputs, [output], options, version)
        return output

    def each(self, name: str, *operands: Operand) -> Value:
        """An element-wise operator, with broadcasting."""
        rank = max(len(operand.shape) for operand in operands)
        shapes = [(1,) * (rank - len(operand.shape)) + operand.shape for operand in operands]
        shape = [BATCH if BATCH in sizes else max(sizes) for sizes in zip(*shapes, strict=True)]
        dtype = "bool" if name in _COMPARISONS else operands[-1].dtype
        kind = _ARITHMETIC_OPTIONS.get(name)
        return self.op(name, operands, shape, dtype, kind and getattr(schema, f"{kind}OptionsT")())

    def add(self, left: Operand, right: Operand) -> Value:
        return self.each("ADD", left, right)

    def sub(self, left: Operand, right: Operand) -> Value:
        return self.each("SUB", left, right)

    def mul(self, left: Operand, right: Operand) -> Value:
        return self.each("MUL", left, right)

    def div(self, left: Operand, right: Operand) -> Value:
        return self.each("DIV", left, right)

    def dot(self, left: Value, right: Operand) -> Value:
        """[n, 1] the inner product of each pair of rows."""
        return self.reduce("SUM", self.mul(left, right), 1, keep=True)

    def project(self, rows: Value, matrix: Operand) -> Value:
        """rows @ matrix.T for a constant matrix, which a delegate packs once."""
        factors = [rows, matrix, np.zeros(matrix.shape[0], np.float32)]
        shape, options = (rows.shape[0], matrix.shape[0]), schema.FullyConnectedOptionsT()
        return self.op("FULLY_CONNECTED", factors, shape, "float32", options)

    def times(self, rows: Value, matrix: Value) -> Value:
        """rows @ matrix.T for a matrix that changes. On the left, it need not be packed."""
        shape, options = (matrix.shape[0], rows.shape[0]), schema.BatchMatMulOptionsT(adjY=True)
        columns = self.op("BATCH_MATMUL", [matrix, rows], shape, "float32", options)
        if rows.shape[0] == 1:
            return self.reshape(columns, *shape[::-1])
        return self.op("TRANSPOSE", [columns, np.array([1, 0], np.int32)], shape[::-1], "float32")

    def matmul(self, left: Operand, right: Operand) -> Value:
        shape, options = (left.shape[0], right.shape[1]), schema.BatchMatMulOptionsT()
        return self.op("BATCH_MATMUL", [left, right], shape, "float32", options)

    def select(self, condition: Value, chosen: Operand, otherwise: Operand) -> Value:
        return self.each("SELECT_V2", condition, chosen, otherwise)

    def cast(self, x: Value, dtype: str) -> Value:
        return x if x.dtype == dtype else self.op("CAST", [x], x.shape, dtype)

    def reshape(self, x: Value, *shape: int) -> Value:
        return self.op("RESHAPE", [x, np.array(shape, np.int32)], shape, x.dtype)

    def expand(self, x: Value, axis: int) -> Value:
        return self.reshape(x, *x.shape[:axis], 1, *x.shape[axis:])

    def reduce(self, name: str, x: Value, axis: int, keep: bool = False) -> Value:
        shape = x.shape[:axis] + (1,) * keep + x.shape[axis + 1 :]
        options = schema.ReducerOptionsT(keepDims=keep)
        return self.op(name, [x, np.array([axis], np.int32)], shape, x.dtype, options)

    def first(self, name: str, x: Value) -> Value:
        """ARG_MIN or ARG_MAX over the last axis. Both take the first of equals."""
        kind = schema.ArgMinOptionsT if name == "ARG_MIN" else schema.ArgMaxOptionsT
        inputs: list[Operand] = [x, np.array([len(x.shape) - 1], np.int32)]
        return self.op(name, inputs, x.shape[:-1], "int32", kind(schema.TensorType.INT32))

    def top(self, x: Value, count: int) -> tuple[Value, Value]:
        """The largest values on the last axis and their places, equals in their given order."""
        # Given an axis of any size, the kernel would size its outputs only as it runs, by which
        # time CompiledModel has made their buffers for one row.
        self._graph.tensors[x.index].shapeSignature = None
        shape = (*x.shape[:-1], count)
        values, places = self.tensor(shape, x.dtype), self.tensor(shape, "int32")
        self.emit("TOPK_V2", [x, np.int32(count)], [values, places])
        return values, places

    def gather(self, table: Operand, places: Operand, axis: int = 0, shared: int = 0) -> Value:
        """`np.take`, but with the first `shared` axes of both arguments paired up."""
        shape = table.shape[:axis] + places.shape[shared:] + table.shape[axis + 1 :]
        options = schema.GatherOptionsT(axis=axis, batchDims=shared)
        return self.op("GATHER", [table, places], shape, table.dtype, options, 5 if shared else 1)

    def concatenate(self, parts: Sequence[Operand], axis: int) -> Value:
        # LiteRT for Microcontrollers joins at most ten tensors at once.
        if len(parts) > 10:
            return self.concatenate([self.concatenate(parts[:10], axis), *parts[10:]], axis)
        shape = list(parts[0].shape)
        shape[axis] = sum(part.shape[axis] for part in parts)
        options = schema.ConcatenationOptionsT(axis=axis)
        return self.op("CONCATENATION", parts, shape, parts[0].dtype, options)


def _calling(operator: schema.OperatorT, offset: int) -> schema.OperatorT:
    """The operator, with the numbers of any subgraphs that it calls moved by `offset`."""
    fields = [name for name in _CALLEE_FIELDS if hasattr(operator.builtinOptions, name)]
    if not fields:
        return operator
    operator = copy.deepcopy(operator)
    for name in fields:
        setattr(operator.builtinOptions, name, getattr(operator.builtinOptions, name) + offset)
    return operator
