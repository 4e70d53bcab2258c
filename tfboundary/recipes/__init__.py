"""From a source to a trained model: what `train` does around `BoundaryModel.fit`."""
