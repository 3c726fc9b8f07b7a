"""The config: its schema, and how a file becomes `Settings`."""
