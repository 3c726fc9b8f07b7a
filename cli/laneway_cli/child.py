"""A child of `laneway up`: `python -m laneway_cli.child ROLE HOST PORT METRICS_PORT LOADED_FD`, settings on stdin."""

import os
import sys
import threading
from typing import BinaryIO

from laneway_cli.main import clear_errors, import_without_rich


def _die_with(supervisor: BinaryIO) -> None:
    supervisor.read()
    os._exit(1)  # its Redis is going too, so there is nothing to drain into; the next `up` takes the work over


def run(role: str, host: str, port: int, metrics_port: int, loaded_fd: int) -> None:
    supervisor = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    frozen = supervisor.readline()
    threading.Thread(target=_die_with, args=[supervisor], daemon=True).start()
    import_without_rich()
    from laneway.config.load import thaw
    from laneway.plugins import resolve

    settings = thaw(frozen)
    if role == "ingress":
        from laneway_ingress.server import run as run_ingress

        os.write(loaded_fd, b".")
        run_ingress(settings, host=host, port=port, metrics_port=metrics_port, metrics_host=host)
    else:
        from laneway_workers.server import run as run_worker

        for agent in settings.agents.values():
            if agent.handler:
                resolve(agent.handler, f"agent {agent.id}")
        os.write(loaded_fd, b".")
        run_worker(settings, metrics_port=metrics_port, metrics_host=host)


if __name__ == "__main__":
    with clear_errors():
        run(sys.argv[1], sys.argv[2], *map(int, sys.argv[3:]))
