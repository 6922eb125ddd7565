"""Turning cells into numbers, dates and words, by the role that the study gives their column."""
