"""The reward per step in the long run."""
