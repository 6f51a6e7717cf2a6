"""The best value under limits on other measures, and the trade-off between the two."""
