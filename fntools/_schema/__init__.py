"""JSON Schema as data, and the shapes that pair a schema with its decoding."""
