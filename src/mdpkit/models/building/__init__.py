"""From a user's rows, arrays, functions and tables to validated storage."""
