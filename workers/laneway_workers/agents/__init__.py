"""The agents that a worker runs: the built-in one, users' handlers and the echo."""

from laneway_workers.agents.registry import Agents

__all__ = ["Agents"]
