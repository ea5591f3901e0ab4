"""Reading a function: its parameters, annotations and docstring."""
