"""The sensors that ship, one file each."""
