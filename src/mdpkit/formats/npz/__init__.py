"""mdpkit's own archives."""
