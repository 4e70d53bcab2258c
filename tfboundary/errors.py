"""The errors that a user can fix. The command line prints these without a traceback."""

__all__ = ["BoundaryError", "DataError", "FileFormatError", "StoreError"]


class BoundaryError(ValueError):
    """Bad input, settings or state. The message names the cause and the fix."""


class DataError(BoundaryError):
    """Examples or labels that cannot be read, or do not suit the model."""


class FileFormatError(BoundaryError):
    """A model or index file that is damaged, foreign, or from a newer release."""


class StoreError(BoundaryError):
    """The stored examples are missing, full, or out of step with the encoder."""
