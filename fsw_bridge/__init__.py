"""The flight software's side of the link."""
