"""Laneway's public API for agents. Plugins start at `laneway.plugins`, tests at `laneway.testing`."""

from laneway.agent import Agent, Event, File, Reasoning, TextEnd, ToolStep, Turn
from laneway.envelope import Attachment, Sender, Target
from laneway.errors import LanewayError
from laneway.transcript import Message, ToolCall, Usage

__version__ = "0.1.0"
__all__ = [
    "Agent",
    "Attachment",
    "Event",
    "File",
    "LanewayError",
    "Message",
    "Reasoning",
    "Sender",
    "Target",
    "TextEnd",
    "ToolCall",
    "ToolStep",
    "Turn",
    "Usage",
]
