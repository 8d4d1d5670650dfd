"""Soft soil: a grid of heights that colliders deform. docs/soil.md gives the method."""
