"""The commands. They present, and compute nothing."""
