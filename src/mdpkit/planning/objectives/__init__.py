"""Each objective, and how it is reduced to the common core."""
