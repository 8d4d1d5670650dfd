"""Running a model: stepping, pacing, the link to flight software, and the log."""
