"""A discrete Bayesian network, and exact answers from it. Knows no cohorts."""
