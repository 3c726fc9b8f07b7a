"""The gateway protocol's frames, methods and events. Validation and the generated types both come from these."""

from laneway.protocol.base import Empty, Event, Method, Name, ProtocolError, Shape

__all__ = ["Empty", "Event", "Method", "Name", "ProtocolError", "Shape"]
