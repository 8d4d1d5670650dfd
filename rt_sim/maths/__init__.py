"""Vectors, rotations and random streams, for kernels and for plain Python."""
