"""The look of every picture, and the map as one. A model draws itself with these."""
