"""The one loop that runs every rule, and what drives it."""
