"""The terms that are added to the boundary loss. Each file here is one, and is found by itself.

It has a function `term(setup: Setup) -> Term | None`, which gives None when the term is off.
"""
