"""Following a policy, to see what it earns."""
