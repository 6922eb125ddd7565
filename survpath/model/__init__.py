"""What every fitted thing shares: its schema, its encoding of findings, its notes and its file."""
