"""Loads an index. Compiled code checks no bounds, so all that it relies on is checked here."""

import numpy as np

from tfboundary.errors import BoundaryError, FileFormatError
from tfboundary.neighbors.base import BoundaryIndex, TreeIndex
from tfboundary.neighbors.classifiers import (
    BoundarySetClassifier,
    BoundaryTreeClassifier,
    LabelledIndex,
)
from tfboundary.neighbors.forests import (
    BoundaryForestClassifier,
    BoundaryForestRegressor,
    BoundaryForestRetriever,
)
from tfboundary.neighbors.index_format import Contents, DamageError, read_index, require
from tfboundary.neighbors.inputs import LARGEST_VALUE, MAX_FEATURES, check_settings
from tfboundary.paths import Origin, PathLike

_ESTIMATORS: list[type[BoundaryIndex]] = [
    BoundarySetClassifier,
    BoundaryTreeClassifier,
    BoundaryForestClassifier,
    BoundaryForestRegressor,
    BoundaryForestRetriever,
]


def load_index(path: PathLike) -> BoundaryIndex:
    """Reads a file that an estimator's `save` wrote. No code in the file is run.

    Returns:
        A fitted estimator of the class that was saved, ready for queries and `partial_fit`.

    Raises:
        FileFormatError: The file is foreign, damaged or from a newer release.

    >>> tfb.neighbors.BoundarySetClassifier().fit([[0], [9]], ["a", "b"]).save("set.index")
    >>> tfb.neighbors.load_index("set.index").predict([[7]]).tolist()
    ['b']
    """
    origin = Origin().note(path)
    try:
        contents = read_index(path)
        estimator = _new_estimator(contents)
        _check_examples(contents)
        _check_targets(contents, estimator)
        if isinstance(estimator, TreeIndex):
            _check_links(contents)
        else:
            require(len(contents.node_parents) == 0, "a set has tree nodes")
    except DamageError as error:
        raise FileFormatError(
            f"{path} is damaged: {error}. Restore it from a copy, or build the index again."
        ) from error
    estimator._restore(contents)
    estimator._origin = origin
    return estimator


def _new_estimator(contents: Contents) -> BoundaryIndex:
    matches = [estimator for estimator in _ESTIMATORS if estimator._kind == contents.kind]
    require(matches, "it holds an unknown kind of index")
    estimator = matches[0]()
    require(contents.settings.keys() == estimator.get_params().keys(), "it has the wrong settings")
    try:
        check_settings(contents.settings)
    except BoundaryError as error:
        raise DamageError(str(error).rstrip(".")) from error
    return estimator.set_params(**contents.settings)


def _check_examples(contents: Contents) -> None:
    ids, width = contents.ids, contents.features + (contents.settings["metric"] == "cosine")
    require(1 <= contents.features <= MAX_FEATURES, "its number of features is impossible")
    require(contents.points.shape[1] == width, "its points have the wrong width")
    require((np.abs(contents.points) <= LARGEST_VALUE).all(), "a point is out of range")
    require(((ids >= 0) & (ids < contents.rows_seen)).all(), "an id is out of range")
    require((ids[1:] > ids[:-1]).all(), "its ids are out of order")


def _check_targets(contents: Contents, estimator: BoundaryIndex) -> None:
    targets, classes, outputs = contents.targets, contents.classes, contents.targets.shape[1]
    require(np.isfinite(targets).all(), "a target is not finite")
    require((classes is not None) == isinstance(estimator, LabelledIndex), "its classes are amiss")
    if classes is not None:
        require(classes.dtype.kind != "f" or np.isfinite(classes).all(), "a class is not finite")
        require((classes[1:] > classes[:-1]).all(), "its classes are out of order")
        require(np.isin(targets, np.arange(len(classes))).all(), "a label is out of range")
        suits = outputs == 1
    elif isinstance(estimator, BoundaryForestRegressor):
        suits = outputs == 1 if contents.flat_targets else outputs >= 1
    else:
        suits = outputs == 0
    require(suits, "it has the wrong number of outputs")


def _check_links(contents: Contents) -> None:
    examples, parents, stored = contents.node_examples, contents.node_parents, len(contents.ids)
    require(((examples >= 0) & (examples < stored)).all(), "a node's example is out of range")
    require(np.bincount(examples, minlength=stored).all(), "an example is in no tree")
    if len(parents) == 0:
        return

    # A parent that comes earlier in the same tree rules out cycles.
    nodes, is_root = np.arange(len(parents)), parents == -1
    roots = np.maximum.accumulate(np.where(is_root, nodes, 0))
    linked = is_root | ((parents >= roots) & (parents < nodes))
    require(linked.all(), "a node's parent is not an earlier node of its tree")
    pairs = np.sort(roots * stored + examples)
    require((pairs[1:] > pairs[:-1]).all(), "a tree holds an example twice")

    most_children = int(np.bincount(parents[~is_root], minlength=1).max())
    limit = contents.settings["max_children"]
    require(limit is None or most_children <= limit, "a node has too many children")
    trees, wanted = int(is_root.sum()), contents.settings.get("n_estimators", 1)
    require(trees == wanted or stored <= trees < wanted, "it has the wrong number of trees")
    if "n_estimators" not in contents.settings:
        require((examples == nodes).all(), "its nodes are out of order")
