"""Held-out comparison of anything that predicts, and the stability of a map."""
