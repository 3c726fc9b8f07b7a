"""nginx with the shipped config, in front of a fleet's ingress processes."""

import contextlib
import os
import shutil
import socket

from tests.fleet import REPOSITORY, Process, free_port, until

NGINX = shutil.which("nginx", path=os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin"]))


@contextlib.asynccontextmanager
async def balancer(fleet):
    """Yields the public URL. Only `site.conf`, which holds the addresses, is replaced."""
    folder, port = shutil.copytree(REPOSITORY / "deploy/nginx", fleet.folder / "nginx"), free_port()
    servers = "".join(f"server 127.0.0.1:{ingress.port} max_fails=0; " for ingress in fleet.ingresses)
    (folder / "site.conf").write_text(
        f"upstream ingress {{ include balance.conf; {servers}}}\n"
        f"server {{ listen 127.0.0.1:{port}; include public.conf; }}\n"
    )
    command = [NGINX, "-p", str(folder), "-c", str(folder / "nginx.conf"), "-e", "stderr"]
    nginx = Process(command, fleet.folder / "nginx.log", cwd=folder, port=port)

    def listens():
        assert nginx.alive, nginx.log
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        await until(listens)
        yield nginx.url
    finally:
        nginx.kill()
