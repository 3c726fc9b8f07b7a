from laneway import Message, ToolCall
from laneway.config.load import settings_from
from laneway.models import Catalog
from laneway.testing import Script


def in_order(*scripts):
    """Answers with each script in turn, and with the last from then on."""
    remaining = list(scripts)
    return lambda run: remaining.pop(0) if len(remaining) > 1 else remaining[0]


def using(*calls, **fields):
    """Calls the tools, then repeats their results."""
    return lambda run: Script(" | ".join(run.tool_results)) if run.tool_results else Script(tool_calls=calls, **fields)


def resolved(ref):
    return Catalog(settings_from({}).config).resolve(ref)


def calling(*ids, text=""):
    return Message("assistant", text, tool_calls=tuple(ToolCall(call_id, "look", "{}") for call_id in ids))


def result(call_id, text="found"):
    return Message("tool", text, tool_call_id=call_id)
