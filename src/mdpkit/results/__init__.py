"""What all results share: their numbers as text, their tables, and their plain data."""
