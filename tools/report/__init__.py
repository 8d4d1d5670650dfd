"""The pages of a run, a campaign and the like: each is one HTML file that needs no network."""
