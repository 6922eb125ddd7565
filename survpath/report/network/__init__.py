"""The reports on Bayesian networks and on guidelines, and their drawings."""
