"""The optimiser's settings in the experiments of the paper's authors."""

import keras

_EPOCHS, _DROPS = 1_000, (200, 600)
# The tree is small only once no training row is wrong, so a shorter run needs both drops, late.
_SHORTENED_DROPS = (0.65, 0.9)


def published_adam(
    rate: float, epochs: int, weight_decay: float | None
) -> tuple[keras.optimizers.Adam, keras.callbacks.Callback]:
    """Adam with beta 1 = 0.5, and a callback that twice divides its rate by ten."""
    drops = _DROPS if epochs >= _EPOCHS else [share * epochs for share in _SHORTENED_DROPS]
    optimizer = keras.optimizers.Adam(rate, beta_1=0.5, weight_decay=weight_decay)
    return optimizer, keras.callbacks.LearningRateScheduler(
        lambda epoch: rate * 0.1 ** sum(epoch >= drop for drop in drops)
    )
