"""The centre rule for a store that the file's own signatures edit.

The rows P are the trained centres and then the slots. Their scatter within classes gives the metric
I - Pᵀ A P, as in kernel ridge regression with an offset for each class. Storing a row changes A by
a term of rank one, and forgetting it takes a Schur complement, so neither needs an inverse.

| Variable | Shape | Holds |
|---|---|---|
| `weights` | [m] | How many rows each stands for. A selected example is in its centre already |
| `gram` | [m, m] | P Pᵀ |
| `inverse` | [m, m] | A |
| `products` | [m, m] | The rows' inner products in the metric |
"""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tfboundary.litert import centre_rule
from tfboundary.litert.graph import Graph, Operand, Value
from tfboundary.store.centres import LEEWAY, LOOK_GAIN, POOLED_ROWS, SHRINKING, TIGHTEST, Centres
from tfboundary.store.store import Store

State = dict[str, Value]
_HALF, _ONE = np.float32(0.5), np.float32(1)
_MATRICES = ("gram", "inverse", "products")


class Scatter:
    """Builds the operators. Its vectors are rows, [1, m], and its matrices are symmetric."""

    def __init__(self, store: Store, centres: Centres, capacity: int) -> None:
        self._store, self._capacity = store, capacity
        # An untaught store has no class, and a tensor may not be empty.
        self._centres = centres.only(np.ones(max(len(centres.counts), 1), bool))
        self._first = len(self._centres.counts)
        self._size = self._first + capacity
        self._places = np.arange(self._size, dtype=np.int32)
        self._is_slot = (self._places >= self._first).astype(np.float32)

    def initial(self) -> dict[str, tuple[np.ndarray, tuple[int, ...]]]:
        """The leading part of each variable of the state, and its whole shape."""
        rows = np.concatenate([self._centres.points, self._store.embeddings], dtype=np.float64)
        classes = np.r_[: self._first, self._store.class_indices]
        weights = np.r_[self._centres.counts, self._store.is_enrolled].astype(np.float64)
        gram, counted = rows @ rows.T, np.flatnonzero(weights)
        masses = (classes[counted, None] == classes) * weights
        centring = np.eye(len(rows))[counted] - masses / masses.sum(axis=1, keepdims=True)
        centring = (centring * np.sqrt(weights[counted, None]))[centring.any(axis=1)]
        ridge = self._centres.shrinkage * np.eye(len(centring))
        inverse = centring.T @ np.linalg.solve(centring @ gram @ centring.T + ridge, centring)
        values = weights, gram, inverse, gram - gram @ inverse @ gram
        return {
            name: (value.astype(np.float32), (self._size,) * value.ndim)
            for name, value in zip(("weights", *_MATRICES), values, strict=True)
        }

    def table_shapes(self) -> dict[str, tuple[int, ...]]:
        """Of the variables that `tables` derives from the state after each edit."""
        names = "norms", "centre_norms", "counts", "factors", "spreads"
        each = dict.fromkeys(names, (self._capacity,))
        return {"shares": (self._capacity, self._size), **each}

    def tables(self, graph: Graph, state: State) -> State:
        weights, usual = self._row(graph, state["weights"]), np.float32(self._centres.spread)
        same = self._same_class(graph, state["labels"])
        counts = graph.times(weights, same)
        shares = graph.div(
            graph.mul(same, weights), self._column(graph, _at_least_one(graph, counts))
        )
        norms, centre_norms, after = self._about_centres(graph, shares, state["products"])
        is_used = graph.each("GREATER_EQUAL", self._labels(graph, state["labels"]), np.int32(0))
        is_selected = graph.mul(graph.cast(is_used, "float32"), self._is_slot)
        is_selected = graph.mul(is_selected, graph.sub(_ONE, weights))
        after, before = (
            graph.add(graph.dot(gaps, is_selected), usual)
            for gaps in (after, self._about_centres(graph, shares, state["gram"])[2])
        )
        spread = graph.mul(
            graph.each("POW", graph.div(after, before), np.float32(SHRINKING)), usual
        )

        is_judged = graph.mul(graph.mul(weights, self._is_slot), _above(graph, counts, 1))
        diagonal = graph.add(self._diagonal(graph, state["inverse"]), graph.sub(_ONE, is_judged))
        kept = graph.sub(_ONE, graph.div(_ONE, _at_least_one(graph, counts)))
        left_out = graph.sub(graph.div(kept, diagonal), np.float32(self._centres.shrinkage))
        left_out, trained = graph.mul(left_out, is_judged), graph.mul(weights, 1 - self._is_slot)
        prior = np.float32(self._centres.firmness)
        pooled = graph.div(
            graph.add(graph.dot(left_out, is_judged), graph.mul(spread, prior)),
            graph.add(graph.dot(is_judged, is_judged), prior),
        )
        totals = graph.times(graph.add(left_out, graph.mul(trained, spread)), same)
        rows = graph.times(graph.add(is_judged, trained), same)
        is_trained = _above(graph, graph.times(trained, same), 0)
        extra = graph.mul(graph.sub(_ONE, is_trained), np.float32(POOLED_ROWS))
        spreads = graph.div(graph.add(totals, graph.mul(pooled, extra)), graph.add(rows, extra))
        leeway = graph.div(np.float32(LEEWAY), _at_least_one(graph, counts))
        least = graph.mul(graph.add(leeway, np.float32(TIGHTEST)), spread)
        favours, units = (
            graph.add(graph.mul(is_trained, np.float32(self._centres.favour**power - 1)), _ONE)
            for power in (1, 0.75)
        )

        slots = self._places[self._first :]
        vectors = {
            "norms": norms,
            "centre_norms": centre_norms,
            "counts": counts,
            "factors": graph.mul(graph.div(counts, graph.add(counts, _ONE)), favours),
            "spreads": graph.mul(graph.each("MAXIMUM", spreads, least), units),
        }
        tables = {n: graph.gather(graph.reshape(x, self._size), slots) for n, x in vectors.items()}
        return {**tables, "shares": graph.gather(shares, slots)}

    def squares(self, graph: Graph, state: State, queries: Value, is_empty: Value) -> Value:
        """[batch, capacity] the squared distances by which the slots vote."""
        plain, dots, sizes = self._measured(graph, state, queries)
        plain, own = (graph.gather(x, self._places[self._first :], 1) for x in (plain, dots))
        sizes, likeness = graph.sub(sizes, self._centres.rounding), None
        if columns := self._store.rule.look_columns:
            ours, theirs = (
                centre_rule.look_of(graph, x, columns) for x in (queries, state["embeddings"])
            )
            looks = graph.times(graph.mul(ours, np.float32(LOOK_GAIN**2 - 1)), theirs)
            likeness = graph.add(plain, looks)
        return centre_rule.blend(
            graph,
            centre_rule.squared_gaps(graph, sizes, state["norms"], own),
            centre_rule.squared_gaps(
                graph, sizes, state["centre_norms"], graph.times(dots, state["shares"])
            ),
            likeness,
            centre_rule.Examples(*(state[n] for n in ("labels", "counts", "factors", "spreads"))),
            is_empty,
        )

    def example(self, graph: Graph, state: State, slot: Value) -> Value:
        """[1, width] the slot's embedding as the encoder gave it, before any shortening."""
        label = graph.each("MAXIMUM", graph.gather(state["labels"], slot), np.int32(0))
        length = graph.gather(np.resize(self._centres.lengths, self._size), label)
        is_taught = graph.gather(state["weights"], graph.add(slot, np.int32(self._first)))
        length = graph.select(graph.each("GREATER", is_taught, _HALF), _ONE, length)
        return graph.div(graph.gather(state["embeddings"], slot), length)

    def away(self, graph: Graph, state: State, query: Value, slot: Value) -> Value:
        """[1, width] the direction by which `classifier.where` shares out the slot's distance."""
        plain, dots, size = self._measured(graph, state, query)
        centre, norm = (graph.gather(state[name], slot) for name in ("shares", "centre_norms"))
        square = centre_rule.squared_gaps(graph, size, norm, graph.dot(dots, centre))
        # In the metric, the gap is still the query less a mixture of the rows.
        seen = graph.sub(plain, graph.times(centre, state["gram"]))
        mixture = graph.add(centre, self._solved(graph, state, seen))
        trained, taught = (
            graph.gather(mixture, p, 1) for p in np.split(self._places, [self._first])
        )
        rows = graph.add(
            centre_rule.mixed(graph, trained, self._centres.points),
            graph.matmul(taught, state["embeddings"]),
        )
        square = graph.each("MAXIMUM", square, self._centres.rounding)
        return graph.div(graph.sub(query, rows), square)

    def added(
        self, graph: Graph, state: State, embedding: Value, label: Value, slot: Value, stored: Value
    ) -> State:
        """The variables once the empty `slot` has the embedding, or as they are unless `stored`."""
        place = graph.add(slot, np.int32(self._first))
        new = graph.cast(graph.each("EQUAL", self._places[None], place), "float32")
        new = graph.mul(new, graph.cast(stored, "float32"))
        plain, dots, size = self._measured(graph, state, embedding)

        def bordered(matrix: Value, row: Value, corner: Value) -> Value:
            row = graph.add(row, graph.mul(new, graph.mul(corner, _HALF)))
            matrix = graph.add(matrix, self._outer(graph, new, row))
            return graph.add(matrix, self._outer(graph, row, new))

        gram = bordered(state["gram"], plain, graph.dot(embedding, embedding))
        products = bordered(state["products"], dots, size)

        weights = self._row(graph, state["weights"])
        is_mate = graph.each("EQUAL", self._labels(graph, state["labels"]), label)
        mates = graph.mul(graph.cast(is_mate, "float32"), weights)
        count = graph.mul(graph.dot(mates, np.ones(self._size, np.float32)), graph.dot(new, new))
        # The new row less its class's centre, as a mixture of the rows; then that in the metric.
        gap = graph.sub(new, graph.div(mates, _at_least_one(graph, count)))
        mixture = graph.sub(gap, self._solved(graph, state, graph.times(gap, gram)))
        # `products` gives this too, but its errors and those of A would then feed each other.
        seen = graph.times(mixture, gram)
        ridge = graph.mul(graph.add(count, _ONE), np.float32(self._centres.shrinkage))
        gain = graph.div(count, graph.add(ridge, graph.mul(count, graph.dot(gap, seen))))
        return {
            "weights": graph.reshape(graph.add(weights, new), self._size),
            "gram": gram,
            **self._stepped(graph, state["inverse"], products, mixture, seen, gain),
        }

    def removed(
        self, graph: Graph, state: State, labels: Value, stays: Value, order: Value
    ) -> State:
        """The variables without the slots that do not stay.

        Args:
            graph: Where to build.
            state: As it is before.
            labels: [capacity] the slots' labels afterwards.
            stays: [capacity] one or zero for each slot as it is before.
            order: [capacity] the old slot of each new one, or `capacity` for an empty one.
        """
        stays = graph.concatenate([np.ones(self._first, np.float32), stays], 0)
        weights = self._row(graph, state["weights"])
        going = graph.mul(weights, graph.sub(_ONE, stays))
        given = [
            going,
            weights,
            self._labels(graph, state["labels"]),
            *(state[n] for n in _MATRICES),
        ]
        _, weights, _, *matrices = self._each_removed(graph, given)

        is_used = graph.cast(graph.each("LESS", order, np.int32(self._capacity)), "float32")
        order = graph.add(
            graph.each("MINIMUM", order, np.int32(self._capacity - 1)), np.int32(self._first)
        )
        order = graph.concatenate([self._places[: self._first], order], 0)
        is_used = self._row(graph, graph.concatenate([np.zeros(self._first, "f4"), is_used], 0))
        same = self._same_class(graph, labels)
        # A centre goes with the last example of its class.
        is_kept = _above(graph, graph.times(is_used, same), 0)
        weights = graph.mul(graph.gather(weights, order, 1), is_kept)
        # Elsewhere A is zero, but for the rounding that would be a trace of what has gone.
        is_scattered = graph.mul(
            graph.mul(_above(graph, weights, 0), _above(graph, graph.times(weights, same), 1)),
            _above(graph, graph.times(graph.mul(weights, self._is_slot), same), 0),
        )
        result = {"weights": graph.reshape(weights, self._size)}
        for name, matrix in zip(_MATRICES, matrices, strict=True):
            mask = is_scattered if name == "inverse" else is_kept
            matrix = graph.gather(graph.gather(matrix, order), order, 1)
            result[name] = graph.mul(graph.mul(matrix, mask), self._column(graph, mask))
        return result

    def _each_removed(self, graph: Graph, state: list[Value]) -> list[Value]:
        """A loop that takes out one of the rows that are `going` in each turn."""

        def like_state(graph: Graph) -> list[Value]:
            return [graph.tensor(value.shape, value.dtype) for value in state]

        test = Graph(graph.model, "forget_test")
        inputs = like_state(test)
        test.close(inputs, [test.each("GREATER", test.reduce("SUM", inputs[0], 1), _HALF)])

        step = Graph(graph.model, "forget_step")
        going, weights, labels, gram, inverse, products = inputs = like_state(step)
        place = step.first("ARG_MAX", going)
        old = step.cast(step.each("EQUAL", self._places[None], place), "float32")
        mates = step.cast(step.each("EQUAL", labels, step.gather(labels, place, 1)), "float32")
        has_mates, mixture = _above(step, step.dot(mates, weights), 1), step.gather(inverse, place)
        gain = step.div(has_mates, step.sub(step.sub(has_mates, _ONE), step.dot(mixture, old)))
        changed = self._stepped(step, inverse, products, mixture, step.times(mixture, gram), gain)
        rest = [step.sub(going, old), step.sub(weights, old), labels, gram, *changed.values()]
        step.close(inputs, rest)

        results = like_state(graph)
        graph.emit("WHILE", state, results, schema.WhileOptionsT(test.number, step.number))
        return results

    def _stepped(
        self,
        graph: Graph,
        inverse: Value,
        products: Value,
        mixture: Value,
        seen: Value,
        gain: Value,
    ) -> State:
        """After the metric has been shortened along a mixture of the rows, which they see so."""
        return {
            "inverse": graph.add(inverse, self._outer(graph, mixture, graph.mul(mixture, gain))),
            "products": graph.sub(products, self._outer(graph, seen, graph.mul(seen, gain))),
        }

    def _measured(self, graph: Graph, state: State, queries: Value) -> tuple[Value, Value, Value]:
        """The plain products with the rows, those in the metric, and the squared lengths in it."""
        centres = centre_rule.products(graph, queries, self._centres.points)
        plain = graph.concatenate([centres, graph.times(queries, state["embeddings"])], 1)
        solved = self._solved(graph, state, plain)
        sizes = graph.sub(graph.dot(queries, queries), graph.dot(plain, solved))
        return plain, graph.sub(plain, graph.times(solved, state["gram"])), sizes

    def _solved(self, graph: Graph, state: State, rows: Value) -> Value:
        """rows @ A. A ignores a constant and gives none, but only up to a rounding that matters.

        All the inner products of an untaught model's embeddings are near one.
        """
        counted = _above(graph, self._row(graph, state["weights"]), 0)
        shares = graph.div(counted, _at_least_one(graph, graph.dot(counted, counted)))

        def centred(x: Value) -> Value:
            return graph.sub(x, graph.mul(graph.dot(x, shares), counted))

        return centred(graph.times(centred(rows), state["inverse"]))

    def _about_centres(self, graph: Graph, shares: Value, products: Value) -> tuple[Value, ...]:
        """By these inner products, the squares of each row, of its centre, and of their gap."""
        crossed = self._row(graph, graph.dot(shares, products))
        own, centres = self._diagonal(graph, products), graph.times(crossed, shares)
        return own, centres, graph.sub(graph.add(own, centres), graph.add(crossed, crossed))

    def _labels(self, graph: Graph, labels: Value) -> Value:
        return self._row(graph, graph.concatenate([self._places[: self._first], labels], 0))

    def _same_class(self, graph: Graph, labels: Value) -> Value:
        row = self._labels(graph, labels)
        return graph.cast(graph.each("EQUAL", self._column(graph, row), row), "float32")

    def _diagonal(self, graph: Graph, matrix: Value) -> Value:
        flat = graph.reshape(matrix, self._size**2)
        return graph.gather(flat, self._places[None] * np.int32(self._size + 1))

    def _outer(self, graph: Graph, left: Value, right: Value) -> Value:
        return graph.mul(self._column(graph, left), right)

    def _row(self, graph: Graph, vector: Value) -> Value:
        return graph.reshape(vector, 1, self._size)

    def _column(self, graph: Graph, vector: Value) -> Value:
        return graph.reshape(vector, self._size, 1)


def _above(graph: Graph, counts: Operand, count: int) -> Value:
    """One where whole numbers exceed `count`, and otherwise zero."""
    return graph.cast(graph.each("GREATER", counts, count + _HALF), "float32")


def _at_least_one(graph: Graph, counts: Value) -> Value:
    return graph.each("MAXIMUM", counts, _ONE)
