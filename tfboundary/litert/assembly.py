"""Joins an encoder, a head and the metadata into a file, and takes the encoder out again."""

import dataclasses

from ai_edge_litert import schema_py_generated as schema

from tfboundary.data.kinds import kind_of
from tfboundary.errors import StoreError
from tfboundary.litert import label_files, mediapipe, metadata, shortlist, trees, voting
from tfboundary.litert.flatbuffer import ModelBuilder, unpack
from tfboundary.litert.graph import Graph
from tfboundary.litert.layout import Extent, Layout
from tfboundary.litert.slots import Slots
from tfboundary.store.store import Store

# For an output, the name of each column.
_Labels = dict[str, list[str]]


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
        BoundaryError: The store does not suit the layout, or was embedded by another encoder.
    """
    layout = dataclasses.replace(layout, encoder=extent_of(encoder))
    layout.check(store)
    if store.fingerprint != layout.encoder_fingerprint:
        raise StoreError("These examples were embedded by another encoder. Enroll their inputs.")
    # These serve only to train again, and a microcontroller has no room for them.
    store = store.replace(numbered_data={})
    if layout.static:
        history = store.history.stripped().with_curves({})
        store = store.replace(history=history, forgotten_inputs=frozenset())
    if layout.private or store.private:
        layout, store = dataclasses.replace(layout, private=True), store.stripped()

    model = ModelBuilder(encoder, layout)
    build = _add_heads if layout.target == "mediapipe" else _add_signatures
    labels = build(model, encoder, store)
    outputs = [output.name for output in model.signatures[0].outputs]
    takes_rgb = layout.target == "mediapipe" or (
        kind_of(store.spec).is_picture and store.spec.shape[2:] == (3,)
    )
    entries = {
        metadata.RUNTIME: layout.oldest_runtime.encode().ljust(16, b"\0"),
        label_files.ENTRY: label_files.describe(outputs, labels, takes_rgb),
        **metadata.entries(layout, store),
    }
    return metadata.seal(label_files.append(model.pack(entries), labels))


def _add_signatures(model: ModelBuilder, encoder: schema.ModelT, store: Store) -> _Labels:
    layout, width = model.layout, store.embeddings.shape[1]
    graph = Graph(model, "classify")
    embeddings = graph.encode(encoder, width)
    slots = None if layout.capacity is None else Slots(model, store, layout.capacity)
    if slots:
        outputs = slots.head(graph, embeddings)
    elif store.links is None and not layout.static and shortlist.suits(store):
        outputs = shortlist.head(graph, embeddings, store)
    elif store.links is None:
        outputs = voting.set_head(graph, voting.measure_all(graph, embeddings, store), store)
    elif store.rule.index == "tree":
        outputs = trees.tree_head(graph, embeddings, store, store.links)
    else:
        outputs = trees.forest_head(graph, embeddings, store, store.links)

    if layout.static:
        graph.sign({**outputs, "embeddings": embeddings})
    else:
        graph.sign(outputs)
        graph = Graph(model, "embed")
        graph.sign({"embeddings": graph.encode(encoder, width)})
    if slots:
        slots.add_signatures(encoder)
    return {"probabilities": label_files.class_names(store, outputs["probabilities"].shape[1])}


def _add_heads(model: ModelBuilder, encoder: schema.ModelT, store: Store) -> _Labels:
    graph = Graph(model, "classify")
    embeddings = graph.encode(encoder, store.embeddings.shape[1], mediapipe.feed_colour)
    graph.sign(mediapipe.heads(graph, voting.measure_all(graph, embeddings, store), store))
    return mediapipe.names(store)
