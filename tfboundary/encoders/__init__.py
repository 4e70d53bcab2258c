"""The encoders that `train` can build or fetch."""
