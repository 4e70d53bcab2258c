"""Sources of bare arrays: NumPy and IDX files, and TensorFlow Datasets."""
