"""Bayesian networks and guideline pathways."""
