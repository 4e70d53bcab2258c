"""From what a caller passes to checked rows, and from those to batches."""
