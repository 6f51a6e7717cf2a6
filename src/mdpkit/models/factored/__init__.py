"""Models that are described by their variables. The flat matrix is never built."""
