import numpy as np

from tfboundary.data import Examples, InputSpec
from tfboundary.training import few_shot


def test_each_batch_is_turned_as_a_whole_by_one_of_the_eight_symmetries():
    picture = np.arange(9, dtype=np.uint8).reshape(3, 3)
    rows = few_shot.TurnedBatches(np.repeat(picture[None], 400, axis=0), batch_size=4, seed=0)
    batches = rows[:].reshape(100, 4, 9)
    assert (batches == batches[:, :1]).all()
    symmetries = [np.rot90(side, turns) for side in (picture, picture.T) for turns in range(4)]
    assert {row.tobytes() for row in batches[:, 0]} == {each.tobytes() for each in symmetries}


def test_oblong_pictures_keep_their_shape():
    assert few_shot.TurnedBatches(np.zeros((50, 2, 3, 1)), 2, seed=0)[:].shape == (50, 2, 3, 1)


def test_drawings_are_shrunk_and_photos_are_not():
    def shrunk_shape(shape):
        examples = Examples(np.zeros((2, *shape), "u1"), np.arange(2), InputSpec.of(shape, "u1"))
        return few_shot.shrunk(examples).inputs.shape[1:]

    assert shrunk_shape((96, 120, 1)) == (32, 40, 1)
    assert shrunk_shape((224, 224, 3)) == (224, 224, 3)
