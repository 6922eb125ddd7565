"""Survival statistics on NumPy arrays. Knows no files, frames or medicine."""
