"""Networks that people write or import, and tables whose columns are their nodes."""
