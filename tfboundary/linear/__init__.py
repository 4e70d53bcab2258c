"""An embedding of fixed features, fitted in closed form and tuned out of fold. NumPy only."""
