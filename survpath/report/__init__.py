"""Charts and HTML reports. They present, and compute nothing."""
