"""Real-time dynamic programming: backups only where the best policy may go from the start."""
