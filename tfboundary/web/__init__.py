"""A static site that runs and teaches a picture model in the browser."""
