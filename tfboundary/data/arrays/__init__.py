"""Any other tensor."""
