"""Explaining a result: its policy as rules, and what other actions would lose."""
