"""A result as one web page that needs no network."""

from mdpkit.reporting.writing import report

__all__ = ["report"]
