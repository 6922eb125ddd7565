"""What would have happened to a patient, had they been treated by a guideline."""
