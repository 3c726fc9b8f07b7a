import os
import subprocess
import sys
import time
from contextlib import suppress

import pytest

from laneway.config.load import settings_from
from laneway.errors import ConfigError

TOKEN = "123456:first-bot-token"
OTHER_TOKEN = "654321:second-bot-token"
NOWHERE = "http://127.0.0.1:9"
LANEWAY = [sys.executable, "-P", "-m", "laneway_cli"]


def clean_environment(home):
    """Without the developer's own tokens and keys."""
    kept = {name: os.environ[name] for name in ("PATH", "LANG", "LD_LIBRARY_PATH") if name in os.environ}
    return kept | {"HOME": str(home)}


def telegram(**keys):
    return {"channels": {"telegram": {"botToken": TOKEN, "apiRoot": NOWHERE, **keys}}}


def refusal(data):
    with pytest.raises(ConfigError) as caught:
        settings_from(data)
    return str(caught.value)


def laneway(*arguments, cwd, **variables):
    """Runs the command to its end."""
    env = clean_environment(cwd) | variables
    return subprocess.run([*LANEWAY, *arguments], cwd=cwd, env=env, capture_output=True, text=True, timeout=90)


def until(condition, despite=(), timeout_s=80):
    """Waits for the condition's first true value, and returns it."""
    deadline = time.monotonic() + timeout_s
    while time.monotonic() < deadline:
        with suppress(despite):
            if value := condition():
                return value
        time.sleep(0.05)
    raise TimeoutError("the condition never held")
