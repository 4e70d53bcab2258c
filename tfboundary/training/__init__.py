"""The Keras model, and what trains it."""
