"""Dynamic prognosis from visit histories."""
