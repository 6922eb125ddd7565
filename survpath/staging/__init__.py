"""Published staging systems and scores."""
