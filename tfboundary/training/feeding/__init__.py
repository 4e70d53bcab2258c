"""From arrays and datasets to checked, sampled and varied batches."""
