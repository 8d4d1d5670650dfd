"""The central body's gravity and spin, and the Sun."""
