"""The lease that lets one ingress at a time hold an account's standing connection."""

from laneway.errors import LeaseLost
from laneway.store.client import Store


class BridgeLease:
    def __init__(self, store: Store, *, account: str, owner: str) -> None:
        self._store = store
        self._arguments = {"account": account, "owner": owner}
        self.state = "connecting"
        """What operators see: connecting, connected or failing."""

    async def take(self) -> str:
        """Returns the position to resume from. Like `renew`, raises `LeaseLost` while another holds the lease."""
        return await self._hold(take=True)

    async def renew(self, *position: str) -> None:
        await self._hold(*position)

    async def release(self) -> None:
        await self._hold(release=True)

    async def _hold(self, *position: str, take: bool = False, release: bool = False) -> str:
        arguments = {**self._arguments, "state": self.state, "take": take, "release": release}
        reply = await self._store.run("hold_bridge", arguments, *position)
        if reply == b"lost":
            raise LeaseLost("another ingress holds this bridge")
        return str(reply[0].decode())
