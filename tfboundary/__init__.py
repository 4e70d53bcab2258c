"""Classification by a few real examples."""
