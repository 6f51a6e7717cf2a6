"""Solving (I − γP)x = b for the chain of one policy."""
