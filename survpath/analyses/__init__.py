"""Whole analyses, joined into plain results."""
