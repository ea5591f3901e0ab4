"""Tools from files: a TOML tool file, or the target of a command."""
