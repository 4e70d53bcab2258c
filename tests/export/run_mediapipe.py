"""Runs in MediaPipe's own environment: MODEL PICTURES.npy, or MODEL alone for its label files."""

import json
import sys

import mediapipe
import numpy as np
from mediapipe.tasks.python.metadata.metadata import MetadataDisplayer


def scores(model, pictures):
    with mediapipe.tasks.vision.ImageClassifier.create_from_model_path(model) as classifier:
        for picture in np.load(pictures):
            result = classifier.classify(mediapipe.Image(mediapipe.ImageFormat.SRGB, picture))
            yield {
                head.head_name: [(each.category_name, each.score) for each in head.categories]
                for head in result.classifications
            }


def label_files(model):
    displayer = MetadataDisplayer.with_model_file(model)
    (graph,) = json.loads(displayer.get_metadata_json())["subgraph_metadata"]
    for output in graph["output_tensor_metadata"]:
        files = output.get("associated_files", [])
        texts = {f["type"]: displayer.get_associated_file_buffer(f["name"]).decode() for f in files}
        yield output["name"], texts


print(json.dumps(list((scores if sys.argv[2:] else label_files)(*sys.argv[1:]))))
