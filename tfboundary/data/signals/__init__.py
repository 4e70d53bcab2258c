"""Sound, and series such as motion: inputs that run along time."""
