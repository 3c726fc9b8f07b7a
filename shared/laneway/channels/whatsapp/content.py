"""What a WhatsApp message holds, as text and attachments."""

from msgspec import Struct

from laneway.envelope import Attachment, kind_of


class _Text(Struct):
    body: str


class _Media(Struct):
    id: str
    mime_type: str = ""
    caption: str = ""
    filename: str = ""


class _Location(Struct):
    latitude: float
    longitude: float
    name: str = ""
    address: str = ""

    def __str__(self) -> str:
        place = ", ".join(filter(None, [self.name, self.address]))
        point = f"{self.latitude}, {self.longitude}"
        return f"[Location: {place} ({point})]" if place else f"[Location: {point}]"


class _Name(Struct):
    formatted_name: str = ""


class _Address(Struct):
    phone: str = ""
    email: str = ""


class _Card(Struct):
    name: _Name | None = None
    phones: tuple[_Address, ...] = ()
    emails: tuple[_Address, ...] = ()

    def __str__(self) -> str:
        facts = [self.name and self.name.formatted_name, *[a.phone or a.email for a in self.phones + self.emails]]
        return f"[Contact: {', '.join(fact for fact in facts if fact)}]"


class _Button(Struct):
    text: str = ""


class _Choice(Struct):
    title: str = ""


class _Form(Struct):
    response_json: str = ""


class _Interactive(Struct):
    button_reply: _Choice | None = None
    list_reply: _Choice | None = None
    nfm_reply: _Form | None = None

    def __str__(self) -> str:
        if choice := self.button_reply or self.list_reply:
            return choice.title
        return f"[Form: {self.nfm_reply.response_json}]" if self.nfm_reply else ""


class _Item(Struct):
    product_retailer_id: str = ""
    quantity: int = 1
    item_price: float = 0
    currency: str = ""


class _Order(Struct):
    text: str = ""
    product_items: tuple[_Item, ...] = ()

    def __str__(self) -> str:
        items = [
            f"{i.quantity} × {i.product_retailer_id} at {i.item_price:.2f} {i.currency}" for i in self.product_items
        ]
        return f"[Order: {', '.join(items)}]\n{self.text}".strip()


class Content(Struct, kw_only=True):
    text: _Text | None = None
    image: _Media | None = None
    sticker: _Media | None = None
    audio: _Media | None = None
    video: _Media | None = None
    document: _Media | None = None
    location: _Location | None = None
    contacts: tuple[_Card, ...] = ()
    button: _Button | None = None
    interactive: _Interactive | None = None
    order: _Order | None = None

    def read(self) -> tuple[str, tuple[Attachment, ...]]:
        """Both are empty for reactions, notices and kinds that the Cloud API does not pass on."""
        if self.text:
            return self.text.body, ()
        if media := self.image or self.sticker or self.audio or self.video or self.document:
            mime = media.mime_type.partition(";")[0]
            return media.caption, (Attachment(kind_of(mime), media.id, mime, media.filename),)
        if self.button:
            return self.button.text, ()
        return str(self.location or self.interactive or self.order or "\n".join(map(str, self.contacts))), ()
