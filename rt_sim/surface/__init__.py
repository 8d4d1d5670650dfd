"""Collision with the ground and between vehicles, the contact laws, and ejecta."""
