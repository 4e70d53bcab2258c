"""What the Keras model and the device runtime share: votes, calibration and explanations."""
