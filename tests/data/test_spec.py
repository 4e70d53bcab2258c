import json

import pytest

from tfboundary.data import Column, InputSpec
from tfboundary.errors import FileFormatError

TABLE = InputSpec("table", (2,), "float32", (Column("a"), Column("b", ("x", "猫"))), "label")


@pytest.mark.parametrize("spec", [TABLE, InputSpec.of((4, 4), "uint8"), InputSpec.of((3,), int)])
def test_round_trip(spec):
    assert InputSpec.from_json(spec.to_json()) == spec
    assert InputSpec.from_json(json.loads(json.dumps(spec.to_json()))) == spec


@pytest.mark.parametrize("field", ["kind", "shape", "dtype", "columns", "label_column"])
@pytest.mark.parametrize("junk", [7, {}, [[]], [-2], [2.0], [True], [3], [{"name": "a"}]])
def test_malformed_fields(field, junk):
    with pytest.raises(FileFormatError):
        InputSpec.from_json({**TABLE.to_json(), field: junk})


@pytest.mark.parametrize(
    "fields",
    [
        None,
        {},
        {**TABLE.to_json(), "dtype": "object"},
        {**TABLE.to_json(), "columns": [{"name": "a", "vocabulary": "xy"}] * 2},
        InputSpec("image", (4, 4, 2), "uint8").to_json(),
        InputSpec("image", (10**6, 10**6), "uint8").to_json(),
    ],
)
def test_inconsistent_fields(fields):
    with pytest.raises(FileFormatError):
        InputSpec.from_json(fields)


def test_a_picture_says_how_it_is_resized_and_another_way_is_refused():
    fields = InputSpec.of((4, 4), "uint8").to_json()
    assert fields["resize"] == "stretch_bilinear"
    with pytest.raises(FileFormatError, match="resize"):
        InputSpec.from_json({**fields, "resize": "crop"})


def test_a_long_window_of_readings_is_no_picture():
    assert [InputSpec.of(shape, float).kind for shape in ((200, 6), (28, 28))] == ["array", "image"]
