"""Deletes all that is stored of one person."""

import asyncio

from laneway.errors import LanewayError, StoreUnavailable, no_such
from laneway.log import get_logger
from laneway.plugins import Plugins
from laneway.protocol import ProtocolError
from laneway.protocol.operations_sessions import FORGET, ForgetParams, ForgetResult
from laneway.store.forget import Forgetting
from laneway_ingress.gateway.call import Call

log = get_logger()


async def forget(call: Call, params: ForgetParams) -> ForgetResult:
    known = call.settings.plugins.channel_ids_with_webchat
    if params.channel not in known:
        raise ProtocolError(no_such("channel", params.channel, known))
    forgetting = Forgetting(call.store, params.channel, params.peer)
    try:
        await asyncio.shield(forgetting.run())  # a caller that hangs up must not leave it half done
    except StoreUnavailable:
        raise
    except LanewayError as error:
        raise ProtocolError(str(error)) from None
    log.info("a person was forgotten", channel=params.channel, caller=call.caller)
    return ForgetResult(sorted(map(":".join, forgetting.person.identities)), dict(+forgetting.removed))


def register(plugins: Plugins) -> None:
    plugins.register_method(FORGET, forget)
