"""What a method's handler is given: `async def handler(call: Call, params: P) -> R`."""

from dataclasses import dataclass

from laneway.config.schema import Scope
from laneway.config.settings import Settings
from laneway.envelope import escape_id
from laneway.http import Http
from laneway.store.client import Store
from laneway_ingress.admission import Admission


@dataclass(frozen=True, slots=True)
class Call:
    settings: Settings
    store: Store
    admission: Admission
    http: Http
    scope: Scope
    caller: str
    """The name of the caller's token, for logs."""

    def session_key(self, key: str, agent_id: str | None = None) -> str:
        """The full form of a key that a caller gave. A short one is escaped, so it never names a channel's session."""
        if key.startswith("agent:"):
            return key
        return f"agent:{agent_id or self.settings.default_agent.id}:{escape_id(key)}"
