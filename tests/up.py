"""A real `laneway up` on a free port, with none of the developer's tokens and keys."""

import re
import subprocess
from contextlib import suppress

import httpx
import psutil

from tests.config.support import LANEWAY, clean_environment, until


class Up:
    def __init__(self, folder, arguments, variables):
        self._log = folder / "up.log"
        with self._log.open("w") as log:
            self.process = psutil.Popen(
                [*LANEWAY, "up", "--port", "0", *arguments],
                cwd=folder,
                env=clean_environment(folder) | variables,
                stdout=log,
                stderr=subprocess.STDOUT,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(psutil.NoSuchProcess):
            self.process.terminate()
        self.process.wait()

    @property
    def output(self):
        return self._log.read_text("utf-8")

    def wait(self):
        until(lambda: "laneway agent --message" in self.output or self.process.poll() is not None)
        assert self.process.poll() is None, self.output
        self.url = re.search(r"http://127.0.0.1:\d+", self.output)[0]
        return self

    def ready(self):
        return httpx.get(f"{self.url}/readyz", trust_env=False).status_code == 200

    def child(self, role):
        return next((child for child in self.process.children() if role in child.cmdline()), None)
