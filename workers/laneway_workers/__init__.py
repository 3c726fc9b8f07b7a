"""The side that works: arq workers that run agents, and chunk, render and send their replies."""
