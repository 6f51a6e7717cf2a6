"""The methods in the table of dispatch.py. Each pairs a search with a certificate."""
