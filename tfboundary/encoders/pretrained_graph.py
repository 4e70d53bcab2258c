"""Rebuilds a network as plain Keras models that give one vector an input."""

import itertools
import math
from typing import Any, NamedTuple

import keras
from keras import KerasTensor, layers

from tfboundary.data import InputSpec
from tfboundary.data.photos.kind import Pictures
from tfboundary.encoders.pretrained import Network, pooled
from tfboundary.errors import BoundaryError
from tfboundary.training import stages

_POOLED_STAGES, _ROOM_FOR_BLOCKS, _ROOM_FOR_WIDE_MAPS = 4, 2_048, 6_144


class _Call(NamedTuple):
    operation: Any
    arguments: tuple[Any, dict[str, Any]]
    result: Any


def feature_models(
    network: Network, spec: InputSpec, trains: bool, drop_stages: int = 0
) -> list[keras.Model]:
    """One model from raw inputs to features, or a frozen one and then the one that trains.

    A convolutional network gives the mean of each of its last stages, side by side: the earlier
    ones hold the colour and texture that the last has learned to ignore. Only the last one trains.
    Where there is room, some maps inside the stages are added.
    """
    is_picture = Pictures.describes(spec)
    start = keras.Input(
        spec.shape, dtype="float32" if is_picture else stages.input_dtype(network.model)
    )
    calls = _trace(network, start)
    ends = _stage_ends(calls, _cuts(calls))
    if drop_stages >= len(ends):
        raise BoundaryError(
            f"The encoder has {len(ends)} convolutional stages to give features, so it cannot "
            f"lose {drop_stages}. Lower drop_stages, or use another preset."
        )
    ends = ends[: len(ends) - drop_stages]
    cuts = _cuts(calls := calls[: ends[-1] + 1])
    if trains and network.is_trained:
        _thaw(network.model, calls[: ends[-2] + 1] if len(ends) > 1 else [])
    if network.is_trained and len(calls[-1].result.shape) == 4:
        ends = _with_inner_maps(calls, cuts, ends)
    weighted = [at for at, call in enumerate(calls) if _trains(call.operation)]
    first = weighted[0] if trains and weighted else len(calls)
    own = len(network.preprocessing)
    cut = max((at for at in cuts if at < first), default=-1)
    if first == len(calls) or not any(
        getattr(c.operation, "weights", 0) for c in calls[own : cut + 1]
    ):
        whole = keras.Model(start, _joined([v for at in ends for v in pooled(calls[at].result)]))
        if not trains:
            whole.trainable = False
        return [whole]

    # A stem passes on one tensor, so the early stages' means travel beside the flattened map.
    middle = calls[cut].result
    carried = [
        layers.Flatten()(middle),
        *(pooled(calls[at].result)[0] for at in ends if at <= cut),
    ]
    frozen = keras.Model(start, _joined(carried))
    frozen.trainable = False
    packed = keras.Input(frozen.output.shape[1:])
    flat, *early = _parted(packed, [part.shape[1] for part in carried])
    copies = _replay(calls[cut + 1 :], {id(middle): layers.Reshape(middle.shape[1:])(flat)})
    late = [v for at in ends if at > cut for v in pooled(copies[id(calls[at].result)])]
    return [frozen, keras.Model(packed, _joined([*early, *late]))]


def part_widths(features: keras.Model) -> list[int]:
    """The widths of the stages that the last of `feature_models` sets side by side."""
    last = features.layers[-1]
    parts = last.input if last.name == "stages" else features.outputs
    return [part.shape[1] for part in parts]


def _trace(network: Network, start: KerasTensor) -> list[_Call]:
    """Every call that takes `start` through the network, in order, short of a final softmax."""
    calls: list[_Call] = []

    def record(operation: keras.Operation, *args: object, **kwargs: object) -> Any:
        calls.append(_Call(operation, (args, kwargs), operation(*args, **kwargs)))
        return calls[-1].result

    model, tensor = network.model, start
    for layer in network.preprocessing:
        tensor = record(layer, tensor)
    if isinstance(model, keras.Sequential):
        for layer in model.layers:
            tensor = record(layer, tensor)
    elif getattr(model, "outputs", None) and len(model.outputs) == 1:
        # A plain Model has none of the class's baggage, so it loads without the class's package.
        plain = keras.Model(model.inputs[0], model.outputs[0])
        keras.models.clone_model(
            plain, input_tensors=tensor, clone_function=lambda layer: layer, call_function=record
        )
    else:
        record(model, tensor)
    if len(calls) > 1 and _is_classifier(calls[-1].operation):
        calls.pop()
    result = calls[-1].result
    if not isinstance(result, KerasTensor) or len(result.shape) not in (2, 3, 4):
        raise BoundaryError(
            "The encoder must give one tensor: a vector, a sequence or a feature map an input. "
            f"It gives {keras.tree.map_structure(lambda part: part.shape, result)}."
        )
    return calls


def _is_classifier(operation: object) -> bool:
    activation = getattr(operation, "activation", None)
    is_yes_or_no = activation is keras.activations.sigmoid and getattr(operation, "units", 0) == 1
    is_softmax = activation is keras.activations.softmax or isinstance(operation, layers.Softmax)
    return is_softmax or is_yes_or_no


def _cuts(calls: list[_Call]) -> list[int]:
    """The calls whose one result is all that the later calls need."""
    made = {id(t): at for at, call in enumerate(calls) for t in _tensors(call.result)}
    cuts, oldest_needed = [], len(calls)
    for at, call in reversed(list(enumerate(calls))):
        if oldest_needed >= at and isinstance(call.result, KerasTensor):
            cuts.append(at)
        oldest_needed = min(
            [oldest_needed, *(made.get(id(t), -1) for t in _tensors(call.arguments))]
        )
    return cuts[::-1]


def _stage_ends(calls: list[_Call], cuts: list[int]) -> list[int]:
    """The last cut at each of the lowest resolutions, if the network ends in a feature map."""
    if len(calls[-1].result.shape) != 4:
        return [len(calls) - 1]
    side, ends, has_learned = _tensors(calls[0].arguments)[0].shape[1], {}, False
    maps = [at for at in cuts if len(calls[at].result.shape) == 4]
    for at in maps:
        halvings = round(math.log2(side / calls[at].result.shape[1]))
        has_learned = has_learned or calls[at].result.shape[3] > 3
        if has_learned and not isinstance(calls[at].operation, layers.ZeroPadding2D):
            ends[halvings] = at
    return sorted({*ends.values(), len(calls) - 1})[-_POOLED_STAGES:]


def _with_inner_maps(calls: list[_Call], cuts: list[int], ends: list[int]) -> list[int]:
    """Also the input of each stage's last residual block, and each map before a bottleneck."""
    shapes = {at: calls[at].result.shape for at in cuts}
    forks = [at for at, following in itertools.pairwise(cuts) if following > at + 1]
    blocks = []
    for start, end in itertools.pairwise([-1, *ends]):
        blocks += [at for at in forks if start < at < end and shapes[at] == shapes[end]][-1:]
    maps = [at for at in cuts if at > ends[0] and len(shapes[at]) == 4]
    wide = [at for at, after in itertools.pairwise(maps) if shapes[after][3] < shapes[at][3]]
    for more, room in (blocks, _ROOM_FOR_BLOCKS), (wide, _ROOM_FOR_WIDE_MAPS):
        if sum(shapes[at][-1] for at in {*ends, *more}) <= room:
            ends = sorted({*ends, *more})
    return ends


def _thaw(model: keras.Model, kept_frozen: list[_Call]) -> None:
    """Leaves trainable what the model has as trainable, or else all of it, bar the early calls."""
    if not model.trainable_weights:
        # Keras passes the setting on only if it changes that of the model itself.
        for layer in stages.descendants(model):
            layer.trainable = True
    for call in kept_frozen:
        if isinstance(call.operation, keras.Layer):
            call.operation.trainable = False
    for layer in stages.descendants(model):
        # A few small batches would replace statistics taken from a million pictures.
        if isinstance(layer, layers.BatchNormalization):
            layer.trainable = False


def _trains(operation: object) -> bool:
    return bool(getattr(operation, "trainable_weights", None))


def _replay(calls: list[_Call], copies: dict[int, KerasTensor]) -> dict[int, KerasTensor]:
    """Makes the calls again from other tensors. Both dictionaries are keyed by the old ones."""
    for call in calls:
        args, kwargs = keras.tree.map_structure(
            lambda value: copies[id(value)] if isinstance(value, KerasTensor) else value,
            call.arguments,
        )
        results = _tensors(call.operation(*args, **kwargs))
        copies.update(zip(map(id, _tensors(call.result)), results, strict=True))
    return copies


def _tensors(structure: object) -> list[KerasTensor]:
    return [value for value in keras.tree.flatten(structure) if isinstance(value, KerasTensor)]


def _joined(parts: list[KerasTensor]) -> KerasTensor:
    return layers.Concatenate(name="stages")(parts) if len(parts) > 1 else parts[0]


def _parted(joined: KerasTensor, widths: list[int]) -> list[KerasTensor]:
    column, edges = layers.Reshape((-1, 1))(joined), [0, *itertools.accumulate(widths)]
    return [
        layers.Flatten()(layers.Cropping1D((left, edges[-1] - right))(column))
        for left, right in itertools.pairwise(edges)
    ]
