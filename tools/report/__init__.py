"""A run's report: one HTML file that needs no network."""

from tools.report.page import write_report

__all__ = ["write_report"]
