"""Choices that are random in the logit way: planning with them, and fitting rewards to them."""
