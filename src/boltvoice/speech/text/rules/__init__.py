"""The rules of text normalization: one module for each kind of text.

Each has functions from a lexicon to pairs of a pattern and what is said for its match. A rule that returns
None does not apply there.
"""
