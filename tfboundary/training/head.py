"""The decision rule as TensorFlow operations over the stored examples."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfboundary.classifier.votes import SMALLEST_DISTANCE
from tfboundary.store.centres import BEYOND, UNLIKE, UNSURE_ROWS
from tfboundary.store.store import Store

_CHUNK_VALUES = 1 << 23


class HeadOutput(NamedTuple):
    """The fields of `Votes` that the rule computes, and the [n, classes] probabilities."""

    voters: tf.Tensor
    distances: tf.Tensor
    weights: tf.Tensor
    winners: tf.Tensor
    stops: tf.Tensor
    probabilities: tf.Tensor


class Head:
    """Holds a store in resizable variables, so that traced functions never see an old one."""

    def __init__(self, store: Store) -> None:
        self.tables: dict[str, tf.Variable] = {}
        self.hold(store)

    def hold(self, store: Store) -> None:
        with tf.init_scope():
            for name, value in _tables(store).items():
                if name not in self.tables:
                    shape = [None] * np.ndim(value)
                    self.tables[name] = tf.Variable(value, trainable=False, shape=shape)
                self.tables[name].assign(value)
        # What a traced function has baked in.
        self.layout = (
            store.rule.index,
            store.rule.neighbors,
            len(store.classes),
            bool(store.centres),
        )

    def batch_limit(self, store: Store) -> int:
        """How many queries to take at once, so that their differences stay in modest memory."""
        links = store.links
        compared = len(store) if links is None else len(links.roots) * links.widest
        width = 1 if store.centres else store.embeddings.shape[1]
        return max(1, _CHUNK_VALUES // max(1, compared * width))

    def __call__(self, queries: tf.Tensor) -> HeadOutput:
        index, neighbors, classes, has_centres = self.layout
        tables = {
            name: tf.cast(table, tf.int32 if table.dtype.is_integer else tf.float32)
            for name, table in self.tables.items()
        }
        stops = tf.fill(tf.shape(queries)[:1], -1)
        if index == "set":
            everyone = tf.range(tf.shape(tables["classes"])[0])
            if has_centres:
                squares = _squares_by_centres(queries, tables)
            else:
                squares = _squares(queries, tables["embeddings"][None])
            candidates = tf.broadcast_to(everyone, tf.shape(squares))
        else:
            nodes = _descend(queries, tables)
            if index == "tree":
                stops = nodes[:, 0]
                nodes = _families(tf.gather(tables["neighborhoods"], stops), tables)
            candidates = tf.gather(tables["examples"], nodes)
            squares = _squares(queries, tf.gather(tables["embeddings"], candidates))

        if index == "forest":
            voters, distances = candidates, tf.sqrt(squares)
            weights = 1 / tf.maximum(distances, SMALLEST_DISTANCE)
            weights /= tf.reduce_sum(weights, axis=1, keepdims=True)
        else:
            voters, distances = _nearest_by_class(candidates, squares, tables["classes"], neighbors)
            weights = tf.nn.softmax((distances[:, :1] - distances) / tables["temperature"])
        voter_classes = tf.gather(tables["classes"], tf.maximum(voters, 0))
        ballots = tf.one_hot(voter_classes, tf.shape(tables["class_slots"])[0])
        probabilities = tf.reduce_sum(weights[:, :, None] * ballots, axis=1)
        probabilities = tf.ensure_shape(probabilities, [None, classes])
        winners = voter_classes[:, 0]
        if index == "forest":
            winners = tf.argmax(probabilities, axis=1, output_type=tf.int32)
        return HeadOutput(voters, distances, weights, winners, stops, probabilities)


def _tables(store: Store) -> dict[str, np.ndarray]:
    tables = {
        "embeddings": store.embeddings,
        "classes": store.class_indices,
        # Its length makes a function traced for other classes fail rather than mislead.
        "class_slots": np.zeros(len(store.classes), np.float32),
        "temperature": np.array(store.rule.temperature, np.float32),
    }
    for name in ("examples", "roots", "members", "starts", "widest", "neighborhoods"):
        tables[name] = np.asarray(getattr(store.links, name, 0 if name == "widest" else [0]))
    if store.measure:
        # Its examples and classes are the store's, and the links have an `examples` of their own.
        tables = {name: np.asarray(each) for name, each in store.measure._asdict().items()} | tables
    # TensorFlow keeps int32 variables on the host, out of reach of XLA on a GPU.
    return {name: t.astype(np.int64) if t.dtype.kind == "i" else t for name, t in tables.items()}


def _squares(queries: tf.Tensor, embeddings: tf.Tensor) -> tf.Tensor:
    """From [n, width] queries to their own [n, ..., width] embeddings."""
    for _ in range(embeddings.shape.rank - 2):
        queries = queries[:, None]
    return tf.reduce_sum(tf.math.squared_difference(queries, embeddings), axis=-1)


def _squares_by_centres(queries: tf.Tensor, tables: dict[str, tf.Tensor]) -> tf.Tensor:
    """`store.centres.Measure.squares`, step for step."""

    def project(x: tf.Tensor, name: str) -> tf.Tensor:
        return tf.matmul(x, tables[name], transpose_b=True)

    along, counts = project(queries, "axes"), tables["counts"]
    plain, classes = project(queries, "embeddings"), tables["classes"]
    dots = tf.concat([plain, project(queries, "centres")], 1)
    sizes = tf.reduce_sum(tf.square(queries), 1) - tf.reduce_sum(tf.square(along), 1)
    gaps = sizes[:, None] + tables["norms"] - 2 * (dots - project(along, "shadows"))
    to_examples, to_centres = tf.split(
        tf.maximum(gaps - tables["rounding"], 0), [tf.size(counts), -1], 1
    )
    to_centres = tf.gather(to_centres, classes, axis=1)
    to_examples = tf.minimum(to_examples, to_centres + BEYOND * (to_examples - to_centres))
    widening = to_centres * tables["factors"]
    distances = tf.sqrt(tf.sqrt(widening * tf.sqrt(widening * to_examples)))
    nearest, first = tf.reduce_min(distances, 1, keepdims=True), _first_least(distances)[:, None]
    trust = tf.gather(counts / (counts + UNSURE_ROWS), first)
    distances = nearest + (distances - nearest) * trust

    look_columns = tf.shape(tables["looks"])[1]
    likeness = plain + project(queries[:, tf.shape(queries)[1] - look_columns :], "looks")
    is_mate = classes == tf.gather(classes, first)
    lags = tf.reduce_max(tf.where(is_mate, likeness, -np.inf), 1, keepdims=True) - likeness
    behind = tf.where(lags > 0, tf.maximum(distances, nearest + UNLIKE * lags), nearest)
    is_mate &= look_columns > 0
    return tf.square(tf.where(is_mate, behind, distances)) / tf.gather(tables["spreads"], first)


def _first_least(values: tf.Tensor) -> tf.Tensor:
    """An argmin over the last axis that takes the first of equals on every device."""
    places = tf.range(tf.shape(values)[-1])
    beaten = values > tf.reduce_min(values, axis=-1, keepdims=True)
    return tf.reduce_min(tf.where(beaten, tf.size(places), places), axis=-1)


def _families(nodes: tf.Tensor, tables: dict[str, tf.Tensor]) -> tf.Tensor:
    """Each node's family, padded with its last member, which changes no answer."""
    starts, ends = (tf.gather(tables["starts"], nodes[..., None] + step) for step in (0, 1))
    return tf.gather(tables["members"], tf.minimum(starts + tf.range(tables["widest"]), ends - 1))


def _descend(queries: tf.Tensor, tables: dict[str, tf.Tensor]) -> tf.Tensor:
    """[n, trees] the node at which each query stops in each tree."""

    def step(nodes: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        family = _families(nodes, tables)
        embeddings = tf.gather(tables["embeddings"], tf.gather(tables["examples"], family))
        nearest = _first_least(_squares(queries, embeddings))
        moved = tf.gather(family, nearest, batch_dims=2)
        return tf.reshape(moved, tf.shape(nodes)), tf.reduce_any(nearest > 0)

    roots = tf.tile(tables["roots"][None], [tf.shape(queries)[0], 1])
    return tf.while_loop(lambda _, moving: moving, step, (roots, tf.constant(True)))[0]


def _nearest_by_class(
    candidates: tf.Tensor, squares: tf.Tensor, classes: tf.Tensor, count: int
) -> tuple[tf.Tensor, tf.Tensor]:
    """The nearest candidate of each of the `count` nearest classes, and its distance."""
    candidate_classes = tf.gather(classes, candidates)
    voters, nearest_squares = [], []
    for _ in range(count):
        nearest = _first_least(squares)
        voters.append(tf.gather(candidates, nearest, batch_dims=1))
        nearest_squares.append(tf.reduce_min(squares, axis=1))
        spoken_for = candidate_classes == tf.gather(classes, voters[-1])[:, None]
        squares = tf.where(spoken_for, np.inf, squares)
    distances = tf.sqrt(tf.stack(nearest_squares, axis=1))
    return tf.where(tf.math.is_inf(distances), -1, tf.stack(voters, axis=1)), distances
