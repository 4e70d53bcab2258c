"""The immutable store of examples, its links and its format, in NumPy alone."""
