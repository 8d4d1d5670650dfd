"""Scenario and bench files: schema, units, loading, and building a model."""
