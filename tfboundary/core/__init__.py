"""The stored examples and all that is done with them, in NumPy alone.

The Keras model and the device runtime both build on this package, so they share one store, one
set of result types and one implementation of explain, enroll, forget and calibrate.
"""
