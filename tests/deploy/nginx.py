"""A real nginx with the shipped config, in front of servers on loopback."""

import os
import shutil

from tests.fleet import REPOSITORY, Process, free_port, until

PROGRAM = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")


class Nginx(Process):
    """`url` is the public port and `private_url` the other. Only site.conf differs from what is shipped."""

    def __init__(self, folder, ports):
        public, private = free_port(), free_port()
        folder = shutil.copytree(REPOSITORY / "deploy/nginx", folder / "nginx")
        servers = "".join(f"server 127.0.0.1:{port} max_fails=0; " for port in ports)
        (folder / "site.conf").write_text(
            f"upstream ingress {{ include balance.conf; {servers}}}\n"
            f"server {{ listen 127.0.0.1:{public}; include public.conf; }}\n"
            f"server {{ listen 127.0.0.1:{private}; include private.conf; }}\n"
        )
        command = [PROGRAM, "-e", "stderr", "-p", str(folder), "-c", str(folder / "nginx.conf")]
        command += ["-g", "user root;"] if os.geteuid() == 0 else []  # `nobody` cannot enter a test's folder
        super().__init__(command, folder / "nginx.log", cwd=folder, port=public)
        self.private_url = f"http://127.0.0.1:{private}"

    async def ready(self):
        async def answers():
            assert self.alive, self.log
            return (await self.get("/", private=False))[0] == 404

        await until(answers)
        return self
