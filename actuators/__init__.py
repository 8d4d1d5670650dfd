"""The actuators that ship, one file each."""
