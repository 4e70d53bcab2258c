"""Measurements behind `tfboundary benchmark`. Each returns the rows of a table. Not public."""
