"""A scenario as an FMI 2.0 co-simulation unit. See docs/fmu.md.

The unit's library only passes numbers to a process of ours, so its importer needs no Python.
"""
