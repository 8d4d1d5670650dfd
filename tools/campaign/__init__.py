"""Campaigns: many runs of one scenario, with its keys varied. See docs/campaigns.md."""
