"""Finished runs: reading, showing and saving them."""
