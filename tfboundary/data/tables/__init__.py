"""Rows of named columns."""
