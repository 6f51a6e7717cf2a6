"""Models whose state is seen only through observations."""
