"""Learning from a log, with no environment."""
