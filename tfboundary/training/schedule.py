"""The optimiser's settings in the experiments of the paper's authors."""

import keras

_DROPS = (200, 600)


def published_adam(rate: float) -> tuple[keras.optimizers.Adam, keras.callbacks.Callback]:
    """Adam with beta 1 = 0.5, and a callback that divides its rate by ten after some epochs."""
    return keras.optimizers.Adam(rate, beta_1=0.5), keras.callbacks.LearningRateScheduler(
        lambda epoch: rate * 0.1 ** sum(epoch >= drop for drop in _DROPS)
    )
