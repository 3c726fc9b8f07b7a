"""What lies between Laneway and a platform: redirects, and a proxy."""

import asyncio
import contextlib
import ipaddress
import ssl
from base64 import b64encode
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from laneway.channels import common
from laneway.channels.discord.gateway import _open
from laneway.channels.outcomes import Refused
from laneway.errors import LanewayError
from laneway.http import Http, HttpError


@pytest.fixture
async def http(monkeypatch):
    for name in ("https_proxy", "HTTPS_PROXY", "no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback((client := Http()).close)
        yield client


async def answer(request):
    if "upgrade" in request.headers:
        await (socket := web.WebSocketResponse()).prepare(request)
        await socket.send_str("hello")
        await socket.receive()
        return socket
    if "to" in request.query:
        return web.Response(status=302, headers={"location": request.query["to"] or str(request.rel_url)})
    return web.Response(text=request.headers.get("authorization", "nobody"))


@pytest.fixture
async def fetch(http):
    async with RawTestServer(answer) as server:
        root = str(server.make_url(""))
        yield lambda to: common.download(
            http, f"{root}/?to={to}", domains=(), api_root=root, max_bytes=99, headers={"authorization": "ours"}
        )


async def test_a_download_follows_a_redirect_but_not_for_ever(fetch):
    assert await fetch("/file") == b"ours"
    with pytest.raises(LanewayError, match="HTTP 302"):
        await fetch("")


async def test_a_redirect_stays_on_the_platforms_hosts_and_leaves_the_token_behind(fetch, monkeypatch):
    async with RawTestServer(answer) as other:
        with pytest.raises(Refused, match="own hosts"):
            await fetch(other.make_url("/file"))
        monkeypatch.setattr(common, "check_host", lambda *_: None)  # as if it were the platform's CDN
        assert await fetch(other.make_url("/file")) == b"nobody"


@pytest.fixture
async def secure(tmp_path, monkeypatch):
    """The host and port of a TLS server that is trusted."""
    key, now, pem = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC), serialization.Encoding.PEM
    name = x509.Name.from_rfc4514_string("CN=test")
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False)
        .sign(key, hashes.SHA256())
    )
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (path := tmp_path / "server.pem").write_bytes(secret + certificate.public_bytes(pem))
    monkeypatch.setenv("SSL_CERT_FILE", str(path))
    (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(path)
    await (server := RawTestServer(answer)).start_server(ssl=context)
    yield f"127.0.0.1:{server.port}"
    await server.close()


@pytest.fixture
async def proxy(http, secure, monkeypatch):
    tunnels = []

    async def copy(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            while data := await reader.read(65536):
                writer.write(data)

    async def tunnel(reader, writer):
        with contextlib.closing(writer):
            head = await reader.readuntil(b"\r\n\r\n")
            if b64encode(b"me:walnut") not in head:
                writer.write(b"HTTP/1.1 407 Who\r\ncontent-length: 0\r\n\r\n")
                return
            tunnels.append(head.split()[1].decode())
            far_reader, far_writer = await asyncio.open_connection(*secure.split(":"))
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    async with await asyncio.start_server(tunnel, "127.0.0.1") as server:
        address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        monkeypatch.setenv("HTTPS_PROXY", f"http://me:walnut@{address}")
        yield SimpleNamespace(address=address, tunnels=tunnels)
        await http.close()


async def test_requests_and_websockets_go_through_the_proxy(http, secure, proxy):
    assert (await http.request("GET", f"https://{secure}/")).body == b"nobody"
    async with await _open(f"wss://{secure}") as socket:
        assert await socket.recv() == "hello"
    assert proxy.tunnels == [secure, secure]


async def test_no_proxy_and_plain_http_go_round_it(http, secure, proxy, fetch, monkeypatch):
    assert await fetch("/file") == b"ours"
    monkeypatch.setenv("NO_PROXY", "localhost, 127.0.0.1")
    assert (await http.request("GET", f"https://{secure}/")).status == 200
    assert proxy.tunnels == []


@pytest.mark.parametrize(("start", "words"), [("me:acorn@", "answers HTTP 407"), ("socks5://me:acorn@", "SOCKS")])
async def test_a_proxy_that_does_not_serve_is_named(http, secure, proxy, monkeypatch, start, words):
    monkeypatch.setenv("HTTPS_PROXY", start + proxy.address)
    with pytest.raises(HttpError, match=f"HTTPS_PROXY.*{words}") as failure:
        await http.request("POST", f"https://{secure}/")
    assert not failure.value.sent
    assert "acorn" not in str(failure.value)
