"""Environments at work: one file for each kind."""
