"""Planning against the worst probabilities in a set; see docs/uncertainty.md."""
