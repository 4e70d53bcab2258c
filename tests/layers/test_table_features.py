import numpy as np

from tfboundary.data import Column, Examples, InputSpec
from tfboundary.layers import TableFeatures


def test_a_hand_worked_table():
    # A number with a gap, a text column of two values, and a constant.
    rows = np.array([[10, 0, 7], [30, 1, 7], [np.nan, np.nan, 7]], np.float32)
    columns = Column("age"), Column("pet", ("cat", "dog")), Column("legs")
    layer = TableFeatures.learned_from(
        Examples(rows, None, InputSpec("table", (3,), "float32", columns))
    )
    expected = [[-1, 0, 0, 0, 1, 0], [1, 0, 0, 0, 0, 1], [0, 0, 0, 1, 0, 0]]
    np.testing.assert_allclose(layer(rows), expected, atol=1e-6)
    np.testing.assert_allclose(TableFeatures.from_config(layer.get_config())(rows), layer(rows))
    assert layer.compute_output_shape((None, 3)) == (None, 6)
