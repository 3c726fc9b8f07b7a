"""`laneway ingress` and `laneway worker`: the two roles of a fleet."""

from typing import Annotated

import typer

from laneway_cli.options import ConfigOption

INGRESS_METRICS_PORT = 9464
WORKER_METRICS_PORT = 9465

PortOption = Annotated[
    int | None, typer.Option(min=0, max=65535, metavar="N", help="The port. Default: gateway.port, 18789.")
]
MetricsPort = Annotated[
    int, typer.Option(min=0, max=65535, metavar="N", help="The port of /metrics, /healthz and /readyz. 0 is off.")
]
MetricsHost = Annotated[
    str | None,
    typer.Option(
        envvar="LANEWAY_METRICS_HOST", metavar="HOST", help="Where that port listens, if not as ingress does."
    ),
]


def bind_host(bind: str) -> str:
    """The address that `gateway.bind` stands for."""
    return {"loopback": "127.0.0.1", "lan": "0.0.0.0"}.get(bind, bind)


def local_url(host: str, port: int) -> str:
    """Where this machine reaches an ingress that listens there."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def ingress(
    config: ConfigOption = None,
    host: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Where to listen. Default: gateway.bind.")] = None,
    port: PortOption = None,
    metrics_port: MetricsPort = INGRESS_METRICS_PORT,
    metrics_host: MetricsHost = None,
) -> None:
    """Serve webhooks, bridges, the gateway and the console."""
    from laneway.config.load import load_settings

    settings = load_settings(config)
    from laneway_ingress.server import run

    gateway = settings.config.gateway
    host = bind_host(host or gateway.bind)
    port = gateway.port if port is None else port
    run(settings, host=host, port=port, metrics_port=metrics_port, metrics_host=metrics_host or host)


def worker(
    config: ConfigOption = None, metrics_port: MetricsPort = WORKER_METRICS_PORT, metrics_host: MetricsHost = None
) -> None:
    """Run agents and send their replies."""
    from laneway.config.load import load_settings

    settings = load_settings(config)
    from laneway_workers.server import run

    run(settings, metrics_port=metrics_port, metrics_host=metrics_host or bind_host(settings.config.gateway.bind))
