"""Models that are drawn as maps."""
