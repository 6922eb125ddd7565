"""The individual estimator, the model and re-staging."""
