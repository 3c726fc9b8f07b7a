"""`channels.whatsapp`."""

from typing import Annotated

from msgspec import Meta

from laneway.config.base import Secret
from laneway.config.channel import ChannelSettings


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
