"""Letting strangers in, and out again."""

from laneway.envelope import Inbound, Sender, Target
from laneway.log import get_logger
from laneway.plugins import Plugins
from laneway.protocol import ProtocolError
from laneway.protocol.operations_messages import (
    PAIRING_ADD,
    PAIRING_APPROVE,
    PAIRING_LIST,
    PAIRING_REVOKE,
    PairedSender,
    PairingApproveParams,
    PairingApproveResult,
    PairingChangeResult,
    PairingListParams,
    PairingListResult,
    PairingRequest,
    PairingRevokeParams,
)
from laneway.store import pairing
from laneway_ingress.doors import Door
from laneway_ingress.gateway.call import Call

log = get_logger()


def _doors(call: Call, channel: str | None, account: str | None = None) -> dict[tuple[str, str], Door]:
    keys = call.settings.find_accounts(channel, account)
    if channel and not keys:
        known = ", ".join(map(":".join, call.settings.accounts)) or "none"
        raise ProtocolError(f"{channel}{f':{account}' if account else ''} is not configured. Accounts: {known}.")
    return {key: call.admission.doors[key] for key in keys}


async def list_pairings(call: Call, params: PairingListParams) -> PairingListResult:
    result = PairingListResult([], [])
    for key, door in _doors(call, params.channel).items():
        for sender, request in (await pairing.pending(call.store, door.key)).items():
            result.pending.append(
                PairingRequest(*key, sender, request.code, request.name, request.created_at, request.expires_at)
            )
        result.approved += [PairedSender(*key, sender) for sender in await pairing.approved(call.store, door.key)]
    result.pending.sort(key=lambda request: request.created_at)
    return result


async def approve(call: Call, params: PairingApproveParams) -> PairingApproveResult:
    code = params.code.strip().upper()
    for key, door in _doors(call, params.channel).items():
        for sender, request in (await pairing.pending(call.store, door.key)).items():
            if request.code != code:
                continue
            target = Target(*key, request.chat, thread=request.thread)
            envelope = call.admission.route(Inbound(target, f"paired:{code}", Sender(sender), "", 0))
            parcels = door.notice(envelope, call.settings.config.messages.notices.paired)
            outcome = await pairing.approve(
                call.store, door.key, sender, code=code, conversation=target.conversation, parcels=parcels
            )
            if outcome != "gone":
                log.info("a sender was approved", account=door.key, sender=sender, caller=call.caller)
                return PairingApproveResult(*key, sender, request.name, told=outcome == "told")
    raise ProtocolError(
        "No pending request has this code. A code lasts an hour; the person gets a new one by writing again.",
        status=404,
    )


async def add(call: Call, params: PairedSender) -> PairingChangeResult:
    [door] = _doors(call, params.channel, params.account).values()
    return PairingChangeResult(await pairing.add(call.store, door.key, params.sender))


async def revoke(call: Call, params: PairingRevokeParams) -> PairingChangeResult:
    doors = _doors(call, params.channel, params.account).values()
    revoked = [await pairing.revoke(call.store, door.key, params.sender) for door in doors]
    return PairingChangeResult(any(revoked))


def register(plugins: Plugins) -> None:
    plugins.register_method(PAIRING_LIST, list_pairings)
    plugins.register_method(PAIRING_APPROVE, approve)
    plugins.register_method(PAIRING_ADD, add)
    plugins.register_method(PAIRING_REVOKE, revoke)
