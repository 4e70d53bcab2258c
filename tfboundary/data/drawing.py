"""Levels from 0 to 1 as pixels or as curves, with Pillow alone, which is all that a device has."""

import numpy as np
from PIL import Image, ImageDraw, ImageOps

INK, WASH = "#1b2430", "#f3f5f8"
_LINE_COLORS = ("#1d63c9", "#b95e0a", "#1a7f4b", "#8a3fb3", "#c0322b", "#0e7c8c")


def pixels(levels: np.ndarray, side: int) -> Image.Image:
    values = np.rint(levels * 255).astype(np.uint8)
    image = Image.fromarray(values[..., 0] if values.shape[2:] == (1,) else values)
    zoom = side / max(image.size)
    width, height = (max(round(length * zoom), side // 6) for length in image.size)
    is_coarse = zoom >= 2 and max(image.size) <= 40
    method = Image.Resampling.NEAREST if is_coarse else Image.Resampling.LANCZOS
    return image.resize((width, height), method)


def heat_map(levels: np.ndarray, side: int) -> Image.Image:
    """Fills a square, from dark for 0 to bright for 1."""
    grey = Image.fromarray(np.rint(levels.clip(0, 1) * 255).astype(np.uint8))
    return ImageOps.colorize(grey.resize((side, side)), "#10122b", "#fff3b0", "#c2407a")


def curves(levels: np.ndarray, side: int) -> Image.Image:
    """A line for each column of [time, lines], each in a lane of its own."""
    size, lines = 2 * side, levels.shape[1]  # Pillow's lines are jagged until they are scaled down.
    if len(levels) > size:
        starts = np.linspace(0, len(levels), side, endpoint=False).astype(int)
        extremes = [np.minimum.reduceat(levels, starts), np.maximum.reduceat(levels, starts)]
        levels = np.stack(extremes, axis=1).reshape(-1, lines)
    levels = np.resize(levels, (max(len(levels), 2), lines))
    image = Image.new("RGB", (size, size), WASH)
    for lane, line in enumerate(levels.T):
        heights = 0.06 + 0.88 * (lane + 0.93 - 0.86 * line) / lines
        points = np.stack([np.linspace(0.06, 0.94, len(line)), heights], axis=1) * size
        color = INK if lines == 1 else _LINE_COLORS[lane % len(_LINE_COLORS)]
        ImageDraw.Draw(image).line(points.ravel().tolist(), color, max(2, size // 80), "curve")
    return image.reduce(2)
