"""Everything that Laneway keeps in Redis. No other package talks to it.

`keys` lists the keys, `lua/` holds one script for each atomic step, and the other modules are their typed calls.
"""
