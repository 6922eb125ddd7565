"""Files and frames as tables of cells that nothing has interpreted yet."""
