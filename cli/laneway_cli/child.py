"""A child of `laneway up`: `python -m laneway_cli.child ROLE HOST PORT LOADED_FD [METRICS_FD]`, settings on stdin."""

import os
import sys
import threading
from typing import BinaryIO

from laneway_cli.main import clear_errors, import_without_rich


def _die_with(supervisor: BinaryIO) -> None:
    supervisor.read()
    os._exit(1)  # its Redis is going too, so there is nothing to drain into; the next `up` takes the work over


def run(role: str, host: str, port: int, loaded_fd: int, metrics_fd: int | None = None) -> None:
    supervisor = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    frozen = supervisor.readline()
    threading.Thread(target=_die_with, args=[supervisor], daemon=True).start()
    import_without_rich()
    from laneway.config.load import thaw
    from laneway.monitor import inherit_listener
    from laneway.plugins import resolve

    metrics_port = 0 if metrics_fd is None else inherit_listener(metrics_fd)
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
