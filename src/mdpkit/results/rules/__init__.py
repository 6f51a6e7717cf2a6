"""A policy as a short list of rules, of which the first that fits a state decides (Rivest 1987).

The search knows nothing of models: only cases with features, and the actions that suit each.
"""
