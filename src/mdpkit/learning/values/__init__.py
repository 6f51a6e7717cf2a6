"""Value functions, as update rules see them."""
