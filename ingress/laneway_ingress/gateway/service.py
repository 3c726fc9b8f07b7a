"""The parts that both transports share."""

from laneway.config.settings import Settings
from laneway.http import Http
from laneway.store.client import Store
from laneway_ingress.admission import Admission
from laneway_ingress.gateway.call import Call
from laneway_ingress.gateway.dispatch import Dispatcher
from laneway_ingress.gateway.guard import Guard


class Gateway:
    def __init__(self, settings: Settings, store: Store, admission: Admission, http: Http) -> None:
        self._parts = settings, store, admission, http
        self.guard = Guard(settings.config.gateway, store)
        self.dispatcher = Dispatcher(settings.plugins)

    async def sign_in(self, token: str, address: str) -> Call:
        entry = await self.guard.authenticate(token, address)
        return Call(*self._parts, entry.scope, entry.name or entry.scope)
