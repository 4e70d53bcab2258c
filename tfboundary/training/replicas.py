"""Training on several devices or machines, through `tf.distribute`."""

import contextlib
import hashlib
import json
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfboundary.errors import BoundaryError


def own_share(batch: tuple[tf.Tensor, ...]) -> tuple[tf.Tensor, ...]:
    """This replica's rows of a batch that every replica is given whole. There may be none."""
    context = tf.distribute.get_replica_context()
    if context.num_replicas_in_sync == 1:
        return batch
    size = -(-tf.shape(batch[1])[0] // context.num_replicas_in_sync)
    start = size * tf.cast(context.replica_id_in_sync_group, tf.int32)
    return keras.tree.map_structure(lambda rows: rows[start : start + size], batch)


def whole_batch(*shard: tf.Tensor | None) -> tuple[tf.Tensor, ...]:
    """Joins every replica's rows of some vectors and matrices, in order, passing over None.

    They travel as one matrix, so that a call is one exchange.
    """
    context = tf.distribute.get_replica_context()
    if context is None or context.num_replicas_in_sync == 1:
        return shard
    parts = [tf.convert_to_tensor(part) for part in shard if part is not None]
    blocks = [tf.cast(p[:, None] if p.shape.rank == 1 else p, tf.float32) for p in parts]
    whole = _gathered(context, tf.concat(blocks, axis=1))
    pieces = tf.split(whole, [tf.shape(block)[1] for block in blocks], axis=1, num=len(blocks))
    joined = (
        tf.ensure_shape(
            tf.cast(piece[:, 0] if p.shape.rank == 1 else piece, p.dtype), (None, *p.shape[1:])
        )
        for p, piece in zip(parts, pieces, strict=True)
    )
    return tuple(None if part is None else next(joined) for part in shard)


def _gathered(context: tf.distribute.ReplicaContext, own: tf.Tensor) -> tf.Tensor:
    if spans_workers(context.strategy):
        return context.all_gather(own, axis=0)

    # `all_gather` fails for a process's second MirroredStrategy, if its shapes differ.
    def join(strategy: tf.distribute.Strategy, each: object) -> tuple[tf.Tensor, tf.Tensor]:
        shards = strategy.experimental_local_results(each)
        return tf.concat(shards, axis=0), tf.stack([tf.shape(shard)[0] for shard in shards])

    # The replicas' losses are all the same, so their sum's gradient is a multiple of any one's.
    @tf.custom_gradient
    def for_all(rows: tf.Tensor) -> Any:
        return tf.identity(rows), lambda slope: slope * context.num_replicas_in_sync

    whole, sizes = context.merge_call(join, (tf.stop_gradient(own),))
    start = tf.reduce_sum(sizes[: context.replica_id_in_sync_group])
    return tf.concat([whole[:start], for_all(own), whole[start + tf.shape(own)[0] :]], axis=0)


def spans_workers(strategy: tf.distribute.Strategy) -> bool:
    return isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy)


def is_chief(strategy: tf.distribute.Strategy) -> bool:
    return not spans_workers(strategy) or strategy.extended.should_checkpoint


def check_workers_agree(strategy: tf.distribute.Strategy, facts: object) -> None:
    """Workers with different `facts`, which are JSON values, would wait on each other for ever."""
    if not spans_workers(strategy):
        return
    own = np.frombuffer(hashlib.sha256(json.dumps(facts).encode()).digest(), np.int32)[None]
    each = strategy.experimental_distribute_values_from_function(lambda _: tf.constant(own))
    if (strategy.gather(each, axis=0).numpy() != own).any():
        raise BoundaryError(
            "The workers differ in their data, their settings or their checkpoint. Give each the "
            "same command, with an output folder that all of them can read."
        )


@contextlib.contextmanager
def naming_lost_workers() -> Iterator[None]:
    try:
        yield
    except (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError) as error:
        if "Collective" not in error.message:
            raise
        raise BoundaryError("Another worker has stopped. Start them all again.") from error
