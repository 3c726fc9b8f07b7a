"""The Signal channel."""
