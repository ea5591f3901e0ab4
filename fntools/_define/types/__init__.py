"""From an annotation to its `Shape`: a schema, and the way to decode what fits it."""
