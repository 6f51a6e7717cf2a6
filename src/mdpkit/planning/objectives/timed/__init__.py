"""Models with durations or rates, as reductions to models without."""
