"""Meshes, their files, and the tree that answers ray and proximity queries."""
