"""Average, node-level and individual treatment effects."""
