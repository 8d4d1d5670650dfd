"""Elevation maps, as kernels see them: their heights, their skylines, and meshes laid on them."""
