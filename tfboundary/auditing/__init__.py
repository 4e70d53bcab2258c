"""Finds wrong labels, copies and leaks, given each row's features. It needs no TensorFlow."""
