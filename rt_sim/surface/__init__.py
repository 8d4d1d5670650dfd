"""Collision with the ground and the contact law."""
