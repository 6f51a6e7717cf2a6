"""Which states can lead to which: the questions that need no arithmetic."""
