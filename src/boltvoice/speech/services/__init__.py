"""Recognisers and voices that another server runs."""
