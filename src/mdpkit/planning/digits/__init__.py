"""Working in more digits than float64 has, for small models that need them."""
