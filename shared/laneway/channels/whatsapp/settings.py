"""`channels.whatsapp`."""

from typing import Annotated

from msgspec import Meta
from msgspec.structs import force_setattr

from laneway.config.base import Id, Secret
from laneway.config.channel import ChannelSettings


def _with_plus(entries: tuple[Id, ...]) -> tuple[Id, ...]:
    return tuple(f"+{entry}" if str(entry).isdecimal() else entry for entry in entries)


class WhatsAppSettings(ChannelSettings, frozen=True, kw_only=True):
    access_token: Secret | None = None
    """A system user's token with the permission `whatsapp_business_messaging`."""
    phone_number_id: Annotated[str, Meta(pattern=r"^\w+$")] | Annotated[int, Meta(ge=1)] | None = None
    """The id of the business number, which is not the number itself."""
    app_secret: Secret | None = None
    """The Meta app's secret, with which webhooks are signed."""
    previous_app_secret: Secret | None = None
    """Accepted too, while the secret is being rotated."""
    verify_token: Secret | None = None
    """A text of your choice, which Meta repeats when you register the webhook."""
    api_root: str = "https://graph.facebook.com"
    """The platform's address, for a proxy or a simulator. End it with a version, such as `/v27.0`, to choose one."""

    def __post_init__(self) -> None:
        # Meta's own pages show numbers without the plus that senders' numbers have here.
        force_setattr(self, "allow_from", _with_plus(self.allow_from))
        if self.group_allow_from:
            force_setattr(self, "group_allow_from", _with_plus(self.group_allow_from))
