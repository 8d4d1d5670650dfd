"""Articulated bodies, their integration, constraints and tethers."""
