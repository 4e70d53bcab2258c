"""Adam, and how its rate falls."""

import keras

from tfboundary.recipes.presets import PRESETS
from tfboundary.recipes.settings import Settings

_PUBLISHED_EPOCHS, _PUBLISHED_DROPS = 1_000, (200, 600)
# The tree is small only once no training row is wrong, so a shorter run needs both drops, late.
_SHORTENED_DROPS = (0.65, 0.9)


def adam(
    settings: Settings, steps: int | None = None
) -> tuple[keras.Optimizer, list[keras.callbacks.Callback]]:
    """The optimiser and any callback that sets its rate.

    Without one, the rate follows a cosine over `steps` steps an epoch, or is left to the model.
    """
    rate, epochs, decay = settings.learning_rate, settings.epochs, settings.weight_decay or None
    assert rate and epochs
    if not PRESETS[settings.preset].published_schedule:
        cosine = steps and keras.optimizers.schedules.CosineDecay(rate, epochs * steps)
        return keras.optimizers.Adam(cosine or rate, weight_decay=decay), []
    shortened = [share * epochs for share in _SHORTENED_DROPS]
    drops = _PUBLISHED_DROPS if epochs >= _PUBLISHED_EPOCHS else shortened
    tenths = keras.callbacks.LearningRateScheduler(
        lambda epoch: rate * 0.1 ** sum(epoch >= drop for drop in drops)
    )
    return keras.optimizers.Adam(rate, beta_1=0.5, weight_decay=decay), [tenths]
