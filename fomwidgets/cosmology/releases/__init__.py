"""Published data, as likelihoods."""
