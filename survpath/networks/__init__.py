"""Bayesian networks. `model` is what users hold and `files` opens it; each folder builds or answers one kind."""
