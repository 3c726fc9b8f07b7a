"""Which Redis servers are new enough, for `laneway up` and `laneway doctor`."""

import re
import subprocess
import sys

from laneway.store.embedded import find_server

OLDEST_REDIS = (6, 2)
"""Before this, the scripts' commands do not exist. Ubuntu 22.04 ships 6.0."""


def usable_server() -> str | None:
    """The server on PATH. One that is too old is named, and counts as none."""
    if program := find_server():
        said = subprocess.run([program, "--version"], capture_output=True, text=True).stdout
        if (version := re.search(r" v=(\d+)\.(\d+)", said)) and tuple(map(int, version.groups())) < OLDEST_REDIS:
            number = ".".join(version.groups())
            print(f"{program} is version {number}, too old to use. Laneway needs Redis 7 or Valkey.", file=sys.stderr)
            return None
    return program
