import pytest

from laneway.channels.common import check_host, error_for, matches_any, seconds_to_ms
from laneway.channels.outcomes import CredentialsRefused, NotNow, Refused
from laneway.http import Response

ROOT = "http://127.0.0.1:8000/api"


def test_a_secret_that_is_not_set_matches_nothing():
    assert matches_any("old", ["new", "old"])
    assert not any(matches_any(given, ["new", None, ""]) for given in ("", "None", "ne", "né\udcff"))


@pytest.mark.parametrize(
    ("seconds", "ms"), [("7", 7000), (0.0004, 1), (None, 0), ("-1", 0), ("nan", 0), ("soon", 0), ("inf", 86_400_000)]
)
def test_waits(seconds, ms):
    assert seconds_to_ms(seconds) == ms


def test_statuses():
    outcomes = {302: Refused, 400: Refused, 401: CredentialsRefused, 408: NotNow, 429: NotNow, 503: NotNow}
    assert {status: type(error_for(Response(status, {}, b""))) for status in outcomes} == outcomes
    assert error_for(Response(429, {"retry-after": "9"}, b""), wait_ms=2000).wait_ms == 9000


@pytest.mark.parametrize("url", ["https://cdn.example/a", "https://eu.cdn.example/a", "http://127.0.0.1:8000/f"])
def test_own_hosts(url):
    assert check_host(url, ["cdn.example"], ROOT) is None


@pytest.mark.parametrize(
    "url",
    [
        "http://cdn.example/a",
        "https://cdn.example:8443/a",
        "https://notcdn.example/a",
        "https://cdn.example.other.example/a",
        "https://cdn.example@other.example/a",
        "http://127.0.0.1:8001/f",
        "https://[",
        "",
    ],
)
def test_foreign_hosts(url):
    with pytest.raises(Refused):
        check_host(url, ["cdn.example"], ROOT)
