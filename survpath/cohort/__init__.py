"""The study, and reading, checking, slicing and simulating visit histories."""
