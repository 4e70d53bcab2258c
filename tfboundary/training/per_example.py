"""The published DBT update: grow a tree, hold it fixed, and take one step for each query."""

from collections.abc import Callable

import keras
import tensorflow as tf

from tfboundary.layers.boundary_parents import LEFT_OUT, ROOT


def step_for_each_query(
    parents: tf.Tensor, batch: object, step: Callable[..., object], xla: bool
) -> None:
    """Calls `step(*rows, parents=...)` with the tree's nodes and one query, for each later row.

    Args:
        parents: [m] the tree over the first m rows.
        batch: Tensors with a row for each example, or None, in any structure.
        step: Takes an optimiser step.
        xla: Whether XLA compiles the loop, which it does once for each number of nodes.
    """
    is_node = parents != LEFT_OUT
    places = tf.cumsum(tf.cast(is_node, tf.int32), exclusive=True)
    above = parents[is_node]
    compact = tf.where(above == ROOT, ROOT, tf.gather(places, tf.maximum(above, 0)))

    def loop(nodes: tf.Tensor, compact: tf.Tensor) -> None:
        def one(query: tf.Tensor) -> tuple[tf.Tensor]:
            rows = tf.concat([nodes, [query]], axis=0)
            taken = keras.tree.map_structure(
                lambda a: a if a is None else tf.gather(a, rows), batch
            )
            step(*taken, parents=compact)
            return (query + 1,)

        size = tf.shape(keras.tree.flatten(batch)[0])[0]
        tf.while_loop(lambda query: query < size, one, (tf.size(parents),), parallel_iterations=1)

    run = tf.function(loop, jit_compile=True, autograph=False) if xla else loop
    run(tf.cast(tf.where(is_node)[:, 0], tf.int32), compact)
