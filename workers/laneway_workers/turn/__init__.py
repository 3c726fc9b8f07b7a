"""One turn: from the waiting messages, through the agent, to a stored result."""
