"""A text network with its tokenizer and its pooling, as one layer from a text to a vector."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfboundary.data.text.tokenizer import MAX_TOKENS, PADDING, Tokenizer

POOLINGS = ("mean", "cls", "max", "lasttoken")
_TOKENS_AT_ONCE = 1024
# A window is padded to the longest of its batch, which is at most this much longer.
_STRETCH = 1.25
# Beside a vector of length one, this leaves an illegible text far from every class.
_ILLEGIBLE = 100.0


@keras.saving.register_keras_serializable(package="tfboundary")
class SentenceEmbedding(keras.layers.Layer):
    """From [n] strings, or one row of `Tokenizer.padded` ids, to [n, width + 1] features.

    A text is cut into windows of `length` tokens. Each is pooled and scaled to length one, and the
    text's vector is the direction of their mean, weighted by their tokens. The last column is zero,
    except for an illegible text, which has no other.

    Args:
        backbone: A KerasHub backbone that takes `token_ids` and `padding_mask`.
        tokenizer: The content of its `tokenizer.json`.
        pooling: One of `POOLINGS`.
        length: The most tokens that the network sees at once, special ones included.
    """

    def __init__(
        self, backbone: keras.Model, tokenizer: str, pooling: str, length: int, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.backbone, self.tokenizer = backbone, Tokenizer(tokenizer)
        self.pooling, self.length = pooling, length
        self.width = _tokens(backbone.output).shape[-1]
        self._step = length - sum(map(len, self.tokenizer.ends))
        self.supports_jit, self.built = False, True

    def call(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        is_text = inputs.dtype == tf.string
        sums, scores = self._of_texts(inputs, training) if is_text else self._of_ids(inputs[0])
        is_legible = tf.cast(tf.reshape(scores, [-1, 1]) > 0.5, "float32")
        return tf.concat([_unit(sums) * is_legible, _ILLEGIBLE * (1 - is_legible)], axis=1)

    def _of_texts(self, texts: tf.Tensor, training: bool) -> tuple[tf.Tensor, tf.Tensor]:
        """Runs windows of about one length together, as padding would take most of the time."""
        windows, owners, starts, scores = tf.numpy_function(
            self._sorted_windows, [texts], ["int32", "int32", "int32", "float32"], stateful=False
        )
        windows, starts = tf.ensure_shape(windows, [None, None]), tf.ensure_shape(starts, [None])

        def add_batch(number: tf.Tensor, sums: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            rows = tf.range(starts[number], starts[number + 1])
            batch = tf.gather(windows, rows)
            vectors = self.pooled(batch[:, : _count(batch[-1])], training)
            added = tf.math.unsorted_segment_sum(vectors, tf.gather(owners, rows), tf.size(texts))
            return number + 1, sums + tf.ensure_shape(added, sums.shape)

        start = 0, tf.zeros([tf.size(texts), self.width])
        return tf.while_loop(lambda n, _: n + 1 < tf.size(starts), add_batch, start)[1], scores

    def _sorted_windows(self, texts: np.ndarray) -> tuple[np.ndarray, ...]:
        """Padded windows from the shortest, the text of each, where batches start, and scores."""
        (before, after), step = self.tokenizer.ends, self._step
        encoded = [self.tokenizer.encode(text.decode(errors="replace")) for text in texts]
        found = [
            (owner, [*before, *ids[start : start + step], *after])
            for owner, ids in enumerate(encoded)
            for start in range(0, len(ids), step)
        ]
        found.sort(key=lambda pair: len(pair[1]))
        lengths = [len(window) for _, window in found]
        windows, starts = np.full((len(found), max(lengths, default=0)), PADDING, np.int32), [0]
        for row, (_, window) in enumerate(found):
            windows[row, : len(window)] = window
            is_full = (row - starts[-1]) * len(window) >= _TOKENS_AT_ONCE
            if is_full or len(window) > _STRETCH * lengths[starts[-1]]:
                starts.append(row)
        return (
            windows,
            np.array([owner for owner, _ in found], np.int32),
            np.array([*starts, len(found)] if found else [], np.int32),
            np.array([self.tokenizer.legibility[ids].sum() for ids in encoded], np.float32),
        )

    def _of_ids(self, ids: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """A loop that LiteRT can run. It sees no padding, so a short text is quick."""
        before, after = (tf.constant(end, "int32") for end in self.tokenizer.ends)

        def has_more(start: tf.Tensor, *_: tf.Tensor) -> tf.Tensor:
            return (start < MAX_TOKENS) & (tf.gather(ids, tf.minimum(start, MAX_TOKENS - 1)) >= 0)

        def add_window(start: tf.Tensor, sums: tf.Tensor, score: tf.Tensor) -> tuple[Any, ...]:
            window = ids[start : start + self._step]
            window = window[: _count(window)]
            vector = self.pooled(tf.reshape(tf.concat([before, window, after], 0), [1, -1]))
            score += tf.reduce_sum(tf.gather(self.tokenizer.legibility, window))
            return start + self._step, sums + tf.reshape(vector, sums.shape), score

        _, sums, score = tf.while_loop(has_more, add_window, (0, tf.zeros([1, self.width]), 0.0))
        return tf.reshape(sums, [1, self.width]), tf.reshape(score, [1])

    def pooled(self, windows: tf.Tensor, training: bool = False) -> tf.Tensor:
        """[n, width] vectors, each as long as its window has tokens of the text."""
        is_token = tf.cast(windows >= 0, "int32")
        given = {
            "token_ids": tf.maximum(windows, 0),
            "padding_mask": is_token,
            "segment_ids": tf.zeros_like(windows),
        }
        outputs = self.backbone({key: given[key] for key in self.backbone.input}, training=training)
        states, counts = tf.cast(_tokens(outputs), "float32"), tf.reduce_sum(is_token, axis=1)
        mask = tf.expand_dims(tf.cast(is_token, "float32"), 2)
        if self.pooling == "mean":
            vectors = tf.reduce_sum(states * mask, axis=1)
        elif self.pooling == "max":
            vectors = tf.reduce_max(states - 1e4 * (1 - mask), axis=1)
        else:
            places = counts - 1 if self.pooling == "lasttoken" else 0 * counts
            vectors = tf.gather(states, places, batch_dims=1)
        weights = tf.cast(counts - (self.length - self._step), "float32")
        return _unit(vectors) * tf.expand_dims(weights, 1)

    def compute_output_spec(self, inputs: keras.KerasTensor, **_: object) -> keras.KerasTensor:
        return keras.KerasTensor((inputs.shape[0], self.width + 1))

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "backbone": keras.saving.serialize_keras_object(self.backbone),
            "tokenizer": self.tokenizer.definition,
            "pooling": self.pooling,
            "length": self.length,
            # A backbone's own configuration does not say which of its layers train.
            "frozen": [n for n, each in enumerate(self.backbone.layers) if not each.trainable],
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "SentenceEmbedding":
        config = dict(config)
        backbone = keras.saving.deserialize_keras_object(config.pop("backbone"))
        for place in config.pop("frozen", ()):
            backbone.layers[place].trainable = False
        return cls(backbone, **config)


def tokenizer_in(encoder: keras.Layer) -> Tokenizer | None:
    """The tokenizer of an encoder of text."""
    layers = getattr(encoder, "layers", ())
    return next((each.tokenizer for each in layers if isinstance(each, SentenceEmbedding)), None)


def _tokens(outputs: Any) -> Any:
    return outputs["sequence_output"] if isinstance(outputs, dict) else outputs


def _count(ids: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.cast(ids >= 0, "int32"))


def _unit(vectors: tf.Tensor) -> tf.Tensor:
    return vectors * tf.math.rsqrt(tf.reduce_sum(vectors * vectors, 1, keepdims=True) + 1e-6)
