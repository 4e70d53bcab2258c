import dataclasses
import io
import logging

import numpy as np
from PIL import Image

from tfboundary.data import Examples, InputSpec
from tfboundary.data.duplicates import copies, with_copies_grouped


def scenes(count, side=96):
    coarse = np.random.default_rng(0).integers(0, 220, (count, 6, 6, 3), np.uint8)
    return np.array([Image.fromarray(each).resize((side, side)) for each in coarse])


def examples(inputs):
    kind = "image" if inputs.ndim > 2 else "array"
    return Examples(inputs, None, InputSpec(kind, inputs.shape[1:], inputs.dtype.name))


def sets(groups):
    found = (np.flatnonzero(groups == each).tolist() for each in np.unique(groups))
    return sorted(rows for rows in found if len(rows) > 1)


def test_resized_resaved_and_darkened_copies_are_found_across_parts():
    photos, saved = scenes(60), io.BytesIO()
    Image.fromarray(photos[3]).resize((50, 50)).save(saved, "JPEG", quality=60)
    later = np.array([Image.open(saved).resize((96, 96)), photos[7] // 2, photos[7]])
    assert sets(copies(examples(photos), examples(later))) == [[3, 60], [7, 61, 62]]


def test_blank_pictures_are_copies_only_if_equal():
    blanks = np.array([np.full((50, 50), shade, np.uint8) for shade in (0, 7, 7, 255)])
    assert sets(copies(examples(blanks))) == [[1, 2]]


def test_rows_are_copies_only_if_equal():
    rows = np.array([[1, np.nan], [1, 2], [1, 2.001], [1, np.nan]], np.float32)
    assert sets(copies(examples(rows))) == [[0, 3]]


def test_copies_join_the_groups_that_a_source_gave_and_are_announced(caplog):
    rows = np.array([*range(18), 0, 5], np.float32)[:, None]
    given = dataclasses.replace(examples(rows), groups=np.array([*range(19), 1]))
    with caplog.at_level(logging.INFO, "tfboundary"):
        assert sets(with_copies_grouped(given).groups) == [[0, 18], [1, 5, 19]]
    assert "2 of the 20 rows" in caplog.text


def test_repeats_of_a_few_possible_rows_are_not_grouped():
    rows = np.random.default_rng(0).integers(0, 2, (400, 4)).astype(np.float32)
    assert with_copies_grouped(examples(rows)).groups is None
