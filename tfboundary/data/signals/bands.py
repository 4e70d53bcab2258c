"""The spectrogram that a sound model hears, and that explanations draw.

Changing any number here changes the answers of models that are already trained.
"""

import functools

import numpy as np

COUNT, STEPS_A_FRAME = 32, 8
RANGE = 1e5
"""The loudest cell's power over that of the weakest that shows: 50 dB."""
SILENCE = 1e-9
"""A sound whose loudest cell has less power is not amplified further."""
_STEPS_A_SECOND, _STEPS_A_FILTER = 400, 9
_LOWEST_HZ, _HIGHEST_SHARE, _MEL_KNEE_HZ = 100, 0.46, 700
_SHORTEST_S, _LONGEST_S = 0.001, 0.0045


@functools.cache
def filters(rate: float) -> np.ndarray:
    """[steps, samples a step, 2 * COUNT] Gabor filters on the mel scale: cosines, then sines."""
    step = round(rate / _STEPS_A_SECOND)
    times = (np.arange(step * _STEPS_A_FILTER)[:, None] - step * _STEPS_A_FILTER / 2) / rate
    lifted = np.geomspace(_LOWEST_HZ + _MEL_KNEE_HZ, _HIGHEST_SHARE * rate + _MEL_KNEE_HZ, COUNT)
    spreads = np.clip(1 / (np.pi * np.gradient(lifted)), _SHORTEST_S, _LONGEST_S)
    bells = np.exp(-0.5 * (times / spreads) ** 2)
    bells /= bells.sum(axis=0)
    waves = bells * np.exp(2j * np.pi * (lifted - _MEL_KNEE_HZ) * times)
    waves -= bells * waves.sum(axis=0)  # A microphone's constant offset is no sound.
    both = np.concatenate([waves.real, waves.imag], axis=1)
    return both.reshape(_STEPS_A_FILTER, step, 2 * COUNT).astype(np.float32)


def levels(wave: np.ndarray, rate: float) -> np.ndarray:
    """[frames, COUNT] from 0 to 1, as the `LogMel` layer gives them."""
    bank = filters(rate)
    step = bank.shape[1]
    frames = len(wave) // (step * STEPS_A_FRAME)
    padded = np.pad(wave[: len(wave) // step * step], _STEPS_A_FILTER // 2 * step)
    spans = np.lib.stride_tricks.sliding_window_view(padded, _STEPS_A_FILTER * step)[::step]
    parts = spans[: frames * STEPS_A_FRAME] @ bank.reshape(-1, 2 * COUNT).astype(float)
    power = (parts**2).reshape(frames, STEPS_A_FRAME, 2, COUNT).mean(axis=1).sum(axis=1)
    return np.log1p(power / max(power.max(), SILENCE) * RANGE) / np.log(RANGE)
