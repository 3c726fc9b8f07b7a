"""From a method's name and raw params to its raw result, checked in both directions."""

from collections.abc import Collection
from typing import Any

import msgspec
from msgspec.structs import replace

from laneway.codec import decode, encode
from laneway.config.schema import Scope, Token
from laneway.errors import StoreUnavailable
from laneway.log import get_logger, redact
from laneway.plugins import Plugins
from laneway.protocol.base import Method, P, ProtocolError
from laneway_ingress.gateway.call import Call
from laneway_ingress.methods import register

log = get_logger()

RANKS: dict[Scope, int] = {"read": 0, "send": 1, "admin": 2}
OPENCLAW_SCOPES: dict[Scope, str] = {"read": "operator.read", "send": "operator.write", "admin": "operator.admin"}


def narrowed(token: Token, asked: Collection[str]) -> Token:
    """A client gets no more than the scopes that it asks for. One that names none of ours gets its token's."""
    wanted = [scope for scope, name in OPENCLAW_SCOPES.items() if name in asked]
    return replace(token, scope=wanted[-1]) if wanted and RANKS[wanted[-1]] < RANKS[token.scope] else token


def parse_params(method: Method[P, Any], raw: bytes) -> P:
    try:
        return decode(method.params_decoder, b"{}" if raw in (b"", b"null") else raw)
    except msgspec.DecodeError as error:
        raise ProtocolError(f"invalid {method.name} params: {str(error)[:300]}") from None


class Dispatcher:
    def __init__(self, plugins: Plugins) -> None:
        built_in = Plugins()
        register(built_in)
        self._methods = built_in.methods | plugins.methods

    def allowed(self, scope: Scope) -> list[str]:
        return [name for name, (method, _) in self._methods.items() if RANKS[scope] >= RANKS[method.scope]]

    async def run(self, call: Call, name: str, raw_params: bytes) -> bytes:
        """Raises nothing but `ProtocolError`."""
        try:
            result = await self._run(call, name, raw_params)
        except ProtocolError as error:  # its text may quote the params
            log.debug("a call was refused", method=name[:100], caller=call.caller, status=error.status)
            raise
        log.debug("a call was answered", method=name, caller=call.caller)
        return result

    async def _run(self, call: Call, name: str, raw_params: bytes) -> bytes:
        if name not in self._methods:
            raise ProtocolError(f"unknown method: {name[:100]}", status=404)
        method, handler = self._methods[name]
        if RANKS[call.scope] < RANKS[method.scope]:
            raise ProtocolError(f"missing scope: {OPENCLAW_SCOPES[method.scope]} ({method.scope})", status=403)
        params = parse_params(method, raw_params)
        try:
            result = encode(await handler(call, params))
            method.result_decoder.decode(result)  # a struct's constructor checks nothing
        except ProtocolError:
            raise
        except StoreUnavailable as error:
            raise ProtocolError(redact(str(error)), "UNAVAILABLE") from None
        except Exception:
            log.exception("a gateway method failed", method=name, caller=call.caller)
            raise ProtocolError(f"{name} failed. The ingress's log says why.", "UNAVAILABLE", status=500) from None
        return result
