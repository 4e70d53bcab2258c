"""A static site that runs and teaches a model of photos, sounds or text in the browser."""
