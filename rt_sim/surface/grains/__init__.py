"""The sandbox: rigid grains in a round container. docs/sandbox.md gives the method."""
