"""One frame of the simulation, as a short list of stages."""
