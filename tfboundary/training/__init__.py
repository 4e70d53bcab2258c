"""`BoundaryModel`: an encoder, a live store that answers, and a trainer."""
