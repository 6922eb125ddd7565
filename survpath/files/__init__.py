"""Writing results and saved models so that a failure never damages an earlier file."""
