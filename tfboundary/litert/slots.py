"""A set of fixed capacity in variables, with signatures that edit it inside the interpreter.

Examples fill the first slots by ascending id, so the first of equals is the lower id. The variable
holds the embeddings at the head's scale, and the state shows them at their own.
"""

import hashlib
import json

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tfboundary.classifier.explanation import CLASSMATES
from tfboundary.litert import voting, where
from tfboundary.litert.flatbuffer import ModelBuilder
from tfboundary.litert.graph import BATCH, Graph, Value
from tfboundary.litert.scatter import Scatter, State
from tfboundary.store.store import Store

_STORED, _FULL, _BAD_LABEL, _NOT_FINITE = np.arange(4, dtype=np.int32)[:, None]
# A web file's shapes are fixed, and reading the variables for each row would cost the most. Only
# the centre rule takes so many, as plain distances need a tensor of rows by slots by columns.
_MANY = 32


class Slots:
    """Builds the head and the editing signatures around one set of variables."""

    def __init__(self, model: ModelBuilder, store: Store, capacity: int) -> None:
        self._model, self._store, self._capacity = model, store, capacity
        self._class_count = max(capacity, len(store.classes))
        self._width, self._scale = store.embeddings.shape[1], voting.scale_of(store)
        self._edge_type = np.dtype(model.layout.edge_type("int64")).newbyteorder("<")
        self._scatter = store.centres and Scatter(store, store.centres, capacity)
        self._initial: dict[str, tuple[np.ndarray, tuple[int, ...]]] = {
            "embeddings": (store.embeddings, (capacity, self._width)),
            "labels": (store.class_indices, (capacity,)),
            "ids": (store.ids, (capacity,)),
            "next_id": (np.array([store.next_id], np.int64), (1,)),
            **(self._scatter.initial() if self._scatter else {}),
        }
        self._state = {name: (shape, x.dtype.name) for name, (x, shape) in self._initial.items()}
        tables = self._scatter.table_shapes() if self._scatter else {}
        self._variables = self._state | {name: (s, "float32") for name, s in tables.items()}
        self._blanks: dict[str, np.ndarray] = {
            "embeddings": np.zeros((1, self._width), np.float32),
            "labels": np.full(1, -1, np.int32),
            "ids": np.full(1, -1, np.int64),
        }
        # Under another encoder or class list a saved state means nothing, and over other
        # examples it would bring back forgotten ones and give ids twice.
        facts = [store.fingerprint, store.classes.tolist(), store.ids.tolist(), store.next_id]
        meaning = json.dumps(facts).encode()
        digest = hashlib.blake2b(meaning, digest_size=8).digest()
        self._fingerprint = np.frombuffer(digest, self._edge_type, 1).astype(np.int64)
        self._initializer = self._add_initializer()

    def head(
        self,
        graph: Graph,
        embeddings: Value,
        with_classmates: bool = False,
        state: State | None = None,
    ) -> State:
        """The outputs of `classify`. `state` is what the graph has read already."""
        state = state or self._read(graph)
        is_empty = graph.each("LESS", state["labels"], np.int32(0))
        if self._scatter:
            squares = self._scatter.squares(graph, state, embeddings, is_empty)
        else:
            queries = graph.mul(embeddings, self._scale)
            squares = voting.squared_distances(graph, queries, state["embeddings"])
        squares = graph.select(is_empty, voting.INFINITY, squares)
        count = min(self._store.rule.neighbors, self._class_count)
        slots, classes, nearest = voting.nearest_by_rounds(graph, squares, state["labels"], count)
        ids = graph.gather(state["ids"], slots)
        outputs = voting.padded_vote(graph, ids, classes, nearest, self._store, self._class_count)
        if with_classmates:
            is_mate = graph.each("EQUAL", state["labels"], graph.expand(outputs["label"], 1))
            squares = graph.select(is_mate, squares, voting.INFINITY)
            scores = voting.scores_of(graph, squares, self._store)
            scores, slots = graph.top(scores, min(CLASSMATES, self._capacity))
            is_found = graph.each("GREATER", scores, -voting.INFINITY)
            ids = graph.select(is_found, graph.gather(state["ids"], slots), np.int64(-1))
            outputs |= {"classmate_ids": ids, "classmate_distances": graph.each("ABS", scores)}
        return outputs

    def add_signatures(self, encoder: schema.ModelT) -> None:
        graph = Graph(self._model, "enroll")
        self._enroll(graph, graph.encode(encoder, self._width))
        self._add_forget()
        self._add_get_state()
        self._add_set_state()
        # With these, an app that keeps what `embed` gave need not run the encoder again.
        graph = Graph(self._model, "classify_embedded")
        graph.sign(self.head(graph, graph.input("embeddings", (1, self._width), "float32"), True))
        graph = Graph(self._model, "enroll_embedded")
        self._enroll(graph, graph.input("embeddings", (1, self._width), "float32"))
        if self._model.layout.target == "web":
            graph, rows = Graph(self._model, "classify_many"), _MANY if self._scatter else 1
            graph.sign(self.head(graph, graph.input("embeddings", (rows, self._width), "float32")))
            self._add_explain(encoder)

    def _add_explain(self, encoder: schema.ModelT) -> None:
        """`classify` with the maps of where, if the model has them."""
        if not ((scatter := self._scatter) and (pooled := where.Reader(encoder).pooled())):
            return
        graph = Graph(self._model, "explain")
        query = graph.encode(encoder, self._width)
        state = self._read(graph)
        outputs = self.head(graph, query, True, state)
        shown, distance = (
            graph.gather(outputs[name], np.int32(0), 1)
            for name in ("neighbor_ids", "neighbor_distances")
        )
        slot = graph.expand(graph.each("EQUAL", state["ids"], shown), 0)
        slot = graph.first("ARG_MAX", graph.cast(slot, "float32"))
        example, square = scatter.example(graph, state, slot), graph.mul(distance, distance)
        away = graph.mul(scatter.away(graph, state, query, slot), square)
        used = graph.each("GREATER_EQUAL", graph.expand(state["labels"], 0), np.int32(0))
        used = graph.cast(used, "float32")
        mean = graph.matmul(graph.div(used, graph.dot(used, used)), state["embeddings"])
        side, distinct = self._store.spec.shape, graph.sub(example, mean)
        outputs["like"] = pooled.shares(graph, query, distinct, graph.dot(query, example), side)
        outputs["unlike"] = pooled.shares(graph, query, away, square, side)
        graph.sign(outputs)

    def _enroll(self, graph: Graph, embedding: Value) -> None:
        # These shapes make a batch of several fail before anything is written.
        embedding = graph.reshape(embedding, 1, self._width)
        embedding = graph.each("MUL", embedding, self._scale)
        label = graph.reshape(graph.input("label", (1,), "int32"), 1)
        if self._store.rule.stretch > 1:
            stretches = np.pad(self._store.stretches, ((0, 1), (0, 0)), constant_values=1)
            row = graph.each("MAXIMUM", label, np.int32(0))
            row = graph.each("MINIMUM", row, np.int32(len(stretches) - 1))
            embedding = graph.mul(embedding, graph.gather(stretches, row))
        state = self._read(graph)

        # Empty slots come last, so the first of the lowest labels is the first empty one if any.
        slot = graph.expand(graph.first("ARG_MIN", state["labels"]), 0)
        has_room = graph.each("LESS", graph.gather(state["labels"], slot), np.int32(0))
        size = graph.reduce("SUM", graph.each("SQUARED_DIFFERENCE", embedding, np.float32(0)), 1)
        status = graph.select(has_room, _STORED, _FULL)
        for holds, otherwise in (
            (graph.each("LESS", state["next_id"], np.int64(np.iinfo(self._edge_type).max)), _FULL),
            (graph.each("LESS", size, voting.INFINITY), _NOT_FINITE),
            (graph.each("GREATER_EQUAL", label, np.int32(0)), _BAD_LABEL),
            (graph.each("LESS", label, np.int32(self._class_count)), _BAD_LABEL),
        ):
            status = graph.select(holds, status, otherwise)
        stored = graph.each("EQUAL", status, _STORED)

        changed = {"next_id": graph.add(state["next_id"], graph.cast(stored, "int64"))}
        for name, row in (("embeddings", embedding), ("labels", label), ("ids", state["next_id"])):
            row = graph.select(stored, row, graph.gather(state[name], slot))
            start = graph.concatenate([slot, np.zeros(1, "i4")], 0) if row.shape[1:] else slot
            changed[name] = graph.op(
                "DYNAMIC_UPDATE_SLICE", [state[name], row, start], *self._state[name]
            )
        if self._scatter:
            embedding = graph.select(stored, embedding, np.float32(0))
            changed |= self._scatter.added(graph, state, embedding, label, slot, stored)
        new_id = graph.select(stored, state["next_id"], self._blanks["ids"])
        self._write(graph, changed)
        graph.sign({"id": new_id, "status": status})

    def _add_forget(self) -> None:
        graph = Graph(self._model, "forget")
        ids = graph.input("ids", (1 if self._model.layout.is_portable else BATCH,), "int64")
        state = self._read(graph)
        used = graph.each("GREATER_EQUAL", state["labels"], np.int32(0))
        matches = graph.each("EQUAL", graph.expand(ids, 1), state["ids"])
        matches = graph.each("LOGICAL_AND", matches, used)
        stays = graph.each("LOGICAL_NOT", graph.reduce("REDUCE_ANY", matches, 0))
        stays = graph.cast(graph.each("LOGICAL_AND", stays, used), "float32")
        ranked, order = graph.top(stays, self._capacity)
        is_kept = graph.each("GREATER", ranked, np.float32(0))
        order = graph.select(is_kept, order, np.int32(self._capacity))
        changed = {
            name: graph.gather(graph.concatenate([state[name], blank], 0), order)
            for name, blank in self._blanks.items()
        }
        if self._scatter:
            changed |= self._scatter.removed(graph, state, changed["labels"], stays, order)
        self._write(graph, changed)
        graph.sign({"forgotten": graph.reduce("REDUCE_ANY", matches, 1)})

    def _add_get_state(self) -> None:
        graph = Graph(self._model, "get_state")
        # The Java binding refuses to run a signature that has no input.
        graph.input("unused", (1,), "int32")
        state = {name: x for name, x in self._read(graph).items() if name in self._state}
        state["embeddings"] = graph.each("MUL", state["embeddings"], 1 / self._scale)
        fingerprint = graph.gather(self._own_fingerprint(graph), np.zeros(1, np.int32))
        graph.sign({**state, "fingerprint": fingerprint})

    def _add_set_state(self) -> None:
        graph = Graph(self._model, "set_state")
        kinds = {**self._state, "fingerprint": ((1,), "int64")}
        inputs = {name: graph.input(name, *kind) for name, kind in kinds.items()}
        given = {name: graph.reshape(value, *value.shape) for name, value in inputs.items()}
        given["embeddings"] = graph.each("MUL", given["embeddings"], self._scale)
        accepted = graph.each("EQUAL", given["fingerprint"], self._own_fingerprint(graph))
        state = self._read(graph)
        self._write(graph, {n: graph.select(accepted, given[n], state[n]) for n in self._state})
        graph.sign({"accepted": accepted})

    def _add_initializer(self) -> int:
        graph, state = Graph(self._model, "initialize"), {}
        for name, (leading, shape) in self._initial.items():
            blank = self._blanks.get(name, np.zeros(1, np.float32))
            # A tensor may not be empty, so an untaught store starts with one blank row.
            state[name] = graph.value(leading if len(leading) else blank, f"initial/{name}")
            if name != "next_id":
                lacking = np.subtract(shape, state[name].shape)
                sizes = np.c_[0 * lacking, lacking].astype(np.int32)
                inputs = [state[name], graph.value(sizes, f"padding/{name}"), blank.ravel()[0]]
                state[name] = graph.op("PADV2", inputs, *self._state[name])
        state["embeddings"] = graph.mul(state["embeddings"], self._scale)
        self._write(graph, state)
        graph.close([], [])
        return graph.number

    def _own_fingerprint(self, graph: Graph) -> Value:
        return graph.value(self._fingerprint, "initial/fingerprint")

    def _read(self, graph: Graph) -> dict[str, Value]:
        graph.emit("CALL_ONCE", [], [], schema.CallOnceOptionsT(self._initializer))
        return {
            name: graph.op("READ_VARIABLE", [_handle(graph, name)], shape, dtype)
            for name, (shape, dtype) in self._variables.items()
        }

    def _write(self, graph: Graph, state: State) -> None:
        tables = self._scatter.tables(graph, state) if self._scatter else {}
        for name, value in (state | tables).items():
            graph.emit("ASSIGN_VARIABLE", [_handle(graph, name), value], [])


def _handle(graph: Graph, name: str) -> Value:
    options = schema.VarHandleOptionsT(container="tfboundary", sharedName=name)
    return graph.op("VAR_HANDLE", [], (), "resource", options)
