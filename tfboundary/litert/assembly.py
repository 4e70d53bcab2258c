"""Joins an encoder, a head and the metadata into a file, and takes the encoder out again."""

import dataclasses

from ai_edge_litert import schema_py_generated as schema

from tfboundary.errors import StoreError
from tfboundary.litert import metadata, trees, voting
from tfboundary.litert.flatbuffer import ModelBuilder, unpack
from tfboundary.litert.graph import BATCH, Graph
from tfboundary.litert.metadata import Extent, Layout
from tfboundary.litert.slots import Slots
from tfboundary.store.store import Store


def extent_of(encoder: schema.ModelT) -> Extent:
    main = encoder.subgraphs[0]
    return Extent(
        subgraphs=len(encoder.subgraphs),
        buffers=len(encoder.buffers),
        operator_codes=len(encoder.operatorCodes or ()),
        tensors=len(main.tensors),
        operators=len(main.operators or ()),
        output=int(main.outputs[0]),
    )


def encoder_of(content: bytes, extent: Extent) -> schema.ModelT:
    """The file less its head and metadata, so that no byte of the old store is carried on."""
    model = unpack(content)
    main = model.subgraphs[0]
    del model.subgraphs[extent.subgraphs :], model.buffers[extent.buffers :]
    del model.operatorCodes[extent.operator_codes :]
    while main.operators and main.inputs[0] >= extent.tensors:  # These adapt the input.
        main.inputs = main.operators.pop(0).outputs
    del main.tensors[extent.tensors :], main.operators[extent.operators :]
    main.outputs = [extent.output]
    if not model.subgraphs or extent_of(model) != extent or not _is_whole(model):
        raise metadata.damaged("its layout does not mark out an encoder")
    return model


def _is_whole(encoder: schema.ModelT) -> bool:
    """Whether the encoder refers to nothing beyond itself, and computes its output."""
    main = encoder.subgraphs[0]
    made = {*main.inputs, *(index for each in main.operators for index in each.outputs)}
    used = {*made, *(index for each in main.operators for index in each.inputs)}
    return (
        main.outputs[0] in made
        and max(used) < len(main.tensors)
        and all(tensor.buffer < len(encoder.buffers) for tensor in main.tensors)
        and all(each.opcodeIndex < len(encoder.operatorCodes) for each in main.operators)
    )


def assemble(encoder: schema.ModelT, layout: Layout, store: Store) -> bytes:
    """Returns the bytes of a whole file.

    Raises:
        StoreError: The store does not fit, or was embedded by another encoder.
    """
    _check_room(layout, store)
    if store.fingerprint != layout.encoder_fingerprint:
        raise StoreError("These examples were embedded by another encoder. Enroll their inputs.")
    # Digests of inputs serve only to train again, and would be a trace of what was forgotten.
    store = store.replace(forgotten_inputs=frozenset(), numbered_data={})
    if layout.private or store.private:
        layout, store = dataclasses.replace(layout, private=True), store.stripped()

    model, width = ModelBuilder(encoder, layout), store.embeddings.shape[1]
    batch = 1 if layout.takes_one_row else BATCH
    graph = Graph(model, "classify")
    embeddings = graph.encode(encoder, width, batch)
    slots = None if layout.capacity is None else Slots(model, store, layout.capacity)
    queries = graph.each("MUL", embeddings, voting.scale_of(store))
    if slots:
        outputs = slots.head(graph, queries)
    elif store.links is not None and store.rule.index == "tree":
        outputs = trees.tree_head(graph, queries, store, store.links)
    else:
        stored = store.embeddings * voting.scale_of(store)
        squares = voting.squared_distances(graph, queries, stored)
        if store.links is None:
            outputs = voting.set_head(graph, squares, store)
        else:
            outputs = trees.forest_head(graph, squares, store, store.links)

    if layout.static:
        graph.sign({**outputs, "embeddings": embeddings})
    else:
        graph.sign(outputs)
        graph = Graph(model, "embed")
        graph.sign({"embeddings": graph.encode(encoder, width, batch)})
    if slots:
        slots.add_signatures(encoder)
    return metadata.seal(model.pack(metadata.entries(layout, store)))


def _check_room(layout: Layout, store: Store) -> None:
    capacity = layout.capacity
    highest = store.next_id if capacity else store.ids.max()
    if layout.takes_one_row and highest >= 2**31:
        raise StoreError(f"This kind of file holds ids below 2**31, and this needs {highest}.")
    if capacity is not None and len(store) > capacity:
        raise StoreError(
            f"The store is full: its capacity is {capacity}, and this needs {len(store)}. Nothing "
            "was changed. Forget some examples, or export with a larger capacity."
        )
