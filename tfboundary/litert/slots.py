"""A set of fixed capacity in variables, with signatures that edit it inside the interpreter.

Examples fill the first slots by ascending id, so the first of equals is the lower id. The variable
holds the embeddings at the head's scale, and the state shows them at their own.
"""

import hashlib
import json

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tfboundary.litert import voting
from tfboundary.litert.flatbuffer import ModelBuilder
from tfboundary.litert.graph import BATCH, Graph, Operand, Value
from tfboundary.store.store import Store

_STORED, _FULL, _BAD_LABEL, _NOT_FINITE = np.arange(4, dtype=np.int32)[:, None]


class Slots:
    """Builds the head and the editing signatures around one set of variables."""

    def __init__(self, model: ModelBuilder, store: Store, capacity: int) -> None:
        self._model, self._store, self._capacity = model, store, capacity
        self._class_count = max(capacity, len(store.classes))
        self._width, self._scale = store.embeddings.shape[1], voting.scale_of(store)
        self._edge_type = np.dtype(model.layout.edge_type("int64")).newbyteorder("<")
        self._variables = {
            "embeddings": ((capacity, self._width), "float32"),
            "labels": ((capacity,), "int32"),
            "ids": ((capacity,), "int64"),
            "next_id": ((1,), "int64"),
        }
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

    def head(self, graph: Graph, embeddings: Value) -> dict[str, Value]:
        """The outputs of `classify`."""
        state = self._read(graph)
        classes = state["labels"]
        queries = graph.each("MUL", embeddings, self._scale)
        squares = voting.squared_distances(graph, queries, state["embeddings"])
        squares = graph.select(graph.each("LESS", classes, np.int32(0)), voting.INFINITY, squares)
        count = min(self._store.rule.neighbors, self._class_count)
        slots, classes, squares = voting.nearest_by_rounds(graph, squares, classes, count)
        ids = graph.gather(state["ids"], slots)
        return voting.padded_vote(graph, ids, classes, squares, self._store, self._class_count)

    def add_signatures(self, encoder: schema.ModelT) -> None:
        self._add_enroll(encoder)
        self._add_forget()
        self._add_get_state()
        self._add_set_state()

    def _add_enroll(self, encoder: schema.ModelT) -> None:
        graph = Graph(self._model, "enroll")
        # These shapes make a batch of several fail before anything is written.
        embedding = graph.reshape(graph.encode(encoder, self._width), 1, self._width)
        embedding = graph.each("MUL", embedding, self._scale)
        label = graph.reshape(graph.input("label", (1,), "int32"), 1)
        if self._store.rule.look_columns and self._store.trained_classes.any():
            trained = np.flatnonzero(self._store.trained_classes).astype(np.int32)
            corrects = graph.reduce("REDUCE_ANY", graph.each("EQUAL", label, trained), 0, keep=True)
            stretched = graph.each("MUL", embedding, self._store.stretches)
            embedding = graph.select(corrects, stretched, embedding)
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

        for name, row in (("embeddings", embedding), ("labels", label), ("ids", state["next_id"])):
            row = graph.select(stored, row, graph.gather(state[name], slot))
            start = graph.concatenate([slot, np.zeros(1, "i4")], 0) if row.shape[1:] else slot
            shape, dtype = self._variables[name]
            updated = graph.op("DYNAMIC_UPDATE_SLICE", [state[name], row, start], shape, dtype)
            self._write(graph, name, updated)
        new_id = graph.select(stored, state["next_id"], self._blanks["ids"])
        next_id = graph.each("ADD", state["next_id"], graph.cast(stored, "int64"))
        self._write(graph, "next_id", next_id)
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
        stays, order = graph.top(stays, self._capacity)
        is_kept = graph.each("GREATER", stays, np.float32(0))
        self._fill(graph, state, graph.select(is_kept, order, np.int32(self._capacity)))
        graph.sign({"forgotten": graph.reduce("REDUCE_ANY", matches, 1)})

    def _add_get_state(self) -> None:
        graph = Graph(self._model, "get_state")
        # The Java binding refuses to run a signature that has no input.
        graph.input("unused", (1,), "int32")
        state = self._read(graph)
        state["embeddings"] = graph.each("MUL", state["embeddings"], 1 / self._scale)
        fingerprint = graph.gather(self._fingerprint, np.zeros(1, np.int32))
        graph.sign({**state, "fingerprint": fingerprint})

    def _add_set_state(self) -> None:
        graph = Graph(self._model, "set_state")
        kinds = {**self._variables, "fingerprint": ((1,), "int64")}
        inputs = {name: graph.input(name, *kind) for name, kind in kinds.items()}
        given = {name: graph.reshape(value, *value.shape) for name, value in inputs.items()}
        given["embeddings"] = graph.each("MUL", given["embeddings"], self._scale)
        accepted = graph.each("EQUAL", given["fingerprint"], self._fingerprint)
        for name, current in self._read(graph).items():
            self._write(graph, name, graph.select(accepted, given[name], current))
        graph.sign({"accepted": accepted})

    def _add_initializer(self) -> int:
        graph, store = Graph(self._model, "initialize"), self._store
        scaled = store.embeddings * self._scale
        rows = {"embeddings": scaled, "labels": store.class_indices, "ids": store.ids}
        order = np.minimum(np.arange(self._capacity), len(store)).astype(np.int32)
        self._fill(graph, {name: graph.value(each) for name, each in rows.items()}, order)
        self._write(graph, "next_id", np.array([store.next_id], np.int64))
        return graph.number

    def _fill(self, graph: Graph, rows: dict[str, Value], order: Operand) -> None:
        """Puts row `order[i]` in slot i. The row past the last one is blank."""
        for name, blank in self._blanks.items():
            self._write(graph, name, graph.gather(graph.concatenate([rows[name], blank], 0), order))

    def _read(self, graph: Graph) -> dict[str, Value]:
        graph.emit("CALL_ONCE", [], [], schema.CallOnceOptionsT(self._initializer))
        return {
            name: graph.op("READ_VARIABLE", [_handle(graph, name)], shape, dtype)
            for name, (shape, dtype) in self._variables.items()
        }

    def _write(self, graph: Graph, name: str, value: Operand) -> None:
        graph.emit("ASSIGN_VARIABLE", [_handle(graph, name), value], [])


def _handle(graph: Graph, name: str) -> Value:
    options = schema.VarHandleOptionsT(container="tfboundary", sharedName=name)
    return graph.op("VAR_HANDLE", [], (), "resource", options)
