"""Turning each part of a scenario into the tables of a model."""
