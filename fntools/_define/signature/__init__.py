"""What a function says of itself: parameters, annotations and docstring."""
