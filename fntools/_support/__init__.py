"""General helpers that know nothing of how a tool works."""
