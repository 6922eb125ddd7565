"""The survival map, its two growers, routing and key nodes."""
