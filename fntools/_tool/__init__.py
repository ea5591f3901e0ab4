"""One tool: how it is declared, compiled and called."""
