"""A simulator for each built-in channel."""
