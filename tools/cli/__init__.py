"""The `neohil` command."""
