"""Proving how far values are from the truth. Nothing here trusts the search."""
