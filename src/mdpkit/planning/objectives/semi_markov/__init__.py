"""Semi-Markov models, with durations or rates, as reductions to models without."""
