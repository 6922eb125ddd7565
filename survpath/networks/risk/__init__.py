"""Risk networks: learned from a cohort, to predict survival from whatever is known."""
