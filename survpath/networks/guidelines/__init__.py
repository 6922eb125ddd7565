"""Guidelines as decision trees: compliance, and what would have happened otherwise."""
