"""Trace records in plain words: each step of a message, and why it did or did not get its reply. No I/O."""
