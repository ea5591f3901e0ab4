"""Build time: from a callable and its annotations to a schema and a way to call it."""
