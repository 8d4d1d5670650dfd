"""The command line, and what it makes of runs: pages, movies, exports and campaigns."""
