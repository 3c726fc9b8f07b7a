"""TLS, ACL users and passwords."""

import datetime
import ipaddress
import re

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from structlog.testing import capture_logs

from laneway.testing import Script
from laneway_ingress.memory import MemoryGuard
from tests.fleet import REPOSITORY, free_port, until
from tests.redis_setups.support import MASTER, admit, converse, subscribers

pytestmark = pytest.mark.real_redis

PASSWORD = "the-right-password"
RULE = re.search(r"^user laneway on >PASSWORD (.+)$", (REPOSITORY / "docs/redis.md").read_text(), re.MULTILINE)[1]


def certificate(folder, name):
    """Makes a self-signed one for 127.0.0.1. Returns its file and its key's."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    subject, day = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)]), datetime.timedelta(days=1)
    signed = (
        x509.CertificateBuilder(subject, subject, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False)
        .sign(key, hashes.SHA256())
    )
    pem, public, private = serialization.Encoding.PEM, folder / f"{name}.crt", folder / f"{name}.key"
    public.write_bytes(signed.public_bytes(pem))
    private.write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
    return public, private


@pytest.fixture
async def secured(servers, tmp_path):
    """A server with TLS and the user `laneway`. The test's own client uses its plain port."""
    (public, private), port = certificate(tmp_path, "ours"), free_port()
    tls = [f"tls-port {port}", f"tls-cert-file {public}", f"tls-key-file {private}", "tls-auth-clients no"]
    server = await servers.start(*tls, f"user laneway on >{PASSWORD} {RULE}", password="the-default-users-password")

    def url(password=PASSWORD, host="127.0.0.1", ca=public):
        return f"rediss://laneway:{password}@{host}:{port}" + (f"?ssl_ca_certs={ca}" if ca else "")

    server.tls_url = url
    return server


async def test_a_fleet_works_over_tls_with_the_least_rights(fleet, secured, telegram, model):
    fleet.redis_url, fleet.redis = secured.tls_url(), secured.redis
    model.script = lambda run: Script("Hello. " * 700)
    telegram.fail("rate_limit")
    telegram.fail("refused")
    await fleet.start(model.config(), {"channels": {"telegram": telegram.config(rateLimit=True)}})

    assert "Hello." in await converse(fleet, telegram, "hi")
    await fleet.idle()
    assert "New session" in await converse(fleet, telegram, "/new")
    session = {"sessionKey": "agent:main:api"}
    assert (await fleet.rpc("agent", session | {"message": "hi", "idempotencyKey": "1"}))[0] == 200
    assert (await fleet.rpc("status"))[0] == (await fleet.rpc("sessions.list"))[0] == 200
    await until(lambda: subscribers(secured.redis, "laneway:signals"))

    # TLS closes both directions at once, so each process next writes to a connection that is gone.
    await secured.redis.client_kill_filter(user="laneway")
    await until(lambda: subscribers(secured.redis, "laneway:signals"))
    await fleet.ingress.ready()
    assert "Hello." in await converse(fleet, telegram, "again", sender="1002")

    # redis-py tries CLIENT SETINFO, and goes on without it.
    assert [each for each in await secured.redis.acl_log() if each["object"] != "client|setinfo"] == []
    assert "Traceback" not in fleet.logs


async def test_a_server_that_cannot_prove_who_it_is_is_refused(servers, secured, tmp_path):
    async def why(**changes):
        return await servers.store({"url": secured.tls_url(**changes)}).unreachable()

    assert await why() is None
    assert "certificate verify failed" in await why(ca=certificate(tmp_path, "theirs")[0])
    assert "certificate verify failed" in await why(ca=None)
    assert "Hostname mismatch" in await why(host="localhost")


async def test_sentinels_are_asked_over_mutual_tls_and_one_that_is_frozen_is_passed_over(servers, tmp_path):
    (public, private), ports = certificate(tmp_path, "ours"), [free_port() for _ in range(3)]
    tls = [f"tls-cert-file {public}", f"tls-key-file {private}", f"tls-ca-cert-file {public}", "tls-replication yes"]
    master = await servers.start(f"tls-port {ports[0]}", *tls, f"user laneway on >{PASSWORD} {RULE}")
    watch = f"sentinel monitor {MASTER} 127.0.0.1 {ports[0]} 1"
    frozen, _ = [await servers.start(f"tls-port {port}", *tls, watch, flags=["--sentinel"]) for port in ports[1:]]
    frozen.freeze()
    url = f"rediss://laneway:{PASSWORD}@redis/2?ssl_ca_certs={public}&ssl_certfile={public}&ssl_keyfile={private}"
    sentinel = {"addresses": [f"127.0.0.1:{port}" for port in ports[1:]], "master": MASTER}
    store = servers.store({"url": url, "sentinel": sentinel})

    async def reached():
        return await store.unreachable() is None

    await until(reached)
    await admit(store, "1")
    assert list(await master.redis.info("keyspace")) == ["db2"]


async def test_a_wrong_password_is_named_in_the_logs_but_not_shown(fleet, secured):
    fleet.redis_url = secured.tls_url(password="a-stale-password")
    fleet.configure()
    processes = fleet.spawn("ingress"), fleet.spawn("worker")

    await until(lambda: all("invalid username-password pair" in process.log for process in processes), 60)
    await secured.redis.execute_command("ACL", "SETUSER", "laneway", ">a-stale-password")
    for process in processes:
        await process.ready()
    assert "a-stale-password" not in fleet.logs and "Traceback" not in fleet.logs


async def test_a_rule_without_info_or_channels_is_explained(servers, secured):
    await secured.redis.execute_command("ACL", "SETUSER", "laneway", "-info", "resetchannels")
    store = servers.store({"url": secured.tls_url()})
    listener = store.listener()
    await listener.subscribe(store.keys.signals, print)

    with capture_logs() as lines:
        await MemoryGuard(store).look()
        servers.run(listener.run())
        await until(lambda: len(lines) == 2)
    assert "+info" in lines[0]["error"] and "&<redis.prefix>*" in lines[1]["event"]
