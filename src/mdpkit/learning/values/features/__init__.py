"""Features for linear function approximation: one file for each kind."""
