"""The errors that a user can fix. The command line prints these without a traceback."""

__all__ = ["BoundaryError", "DataError", "FileFormatError", "StoreError"]


class BoundaryError(ValueError):
    """Bad input, settings or state. The message names the cause and the fix.

    >>> try:
    ...     tfb.BoundaryModel(keras.layers.Dense(4), sigma=-1)
    ... except tfb.BoundaryError as error:
    ...     print(error)
    sigma must be a positive number, found -1.
    """


class DataError(BoundaryError):
    """Examples or labels that cannot be read, or do not suit the model.

    >>> model.enroll(x[:2], ["one label"])
    Traceback (most recent call last):
    tfboundary.errors.DataError: There are 2 inputs but 1 labels.
    """


class FileFormatError(BoundaryError):
    """A model or index file that is damaged, foreign, or from a newer release.

    >>> x.tofile("pixels.keras")
    >>> tfb.load_model("pixels.keras")
    Traceback (most recent call last):
    tfboundary.errors.FileFormatError: pixels.keras is not a .keras file...
    """


class StoreError(BoundaryError):
    """The stored examples are missing, full, or out of step with the encoder.

    >>> model.forget(labels=["dog"])
    Traceback (most recent call last):
    tfboundary.errors.StoreError: The model has no class 'dog'...
    """
