"""Questions about a policy, and their answers."""
