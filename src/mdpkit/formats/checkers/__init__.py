"""The files and queries of probabilistic model checkers, such as PRISM and Storm."""
