"""From the parsed input and the bound values to the function's Python arguments."""
