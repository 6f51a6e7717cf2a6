"""What a log of steps says about policies that did not make it."""
