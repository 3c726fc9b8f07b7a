"""The settings of admission, resolved once for each account."""

from functools import cached_property

from laneway.codec import encode
from laneway.config.settings import Account, Settings
from laneway.envelope import WEBCHAT, Envelope, digest, join_key
from laneway.events import ArrivalTrace
from laneway.reply import ReplyStyle, notice_parts, reply_style
from laneway.store.client import RECEIPT_TTL_MS
from laneway.store.inbox import Arrival, QueuePolicy
from laneway.store.outbox import pack
from laneway_ingress.access import Access
from laneway_ingress.metrics import Admissions

_DEDUPE_MS = 20 * 60_000
_ALBUM_MS = 500  # an album's pieces follow each other closely, and nothing marks the last
_SPLIT_MS = 1500


class Door:
    """One way in: an account, or with `None` the gateway protocol."""

    def __init__(self, settings: Settings, account: Account | None) -> None:
        self._settings, self.account = settings, account
        self.channel = channel = account.plugin.id if account else WEBCHAT
        messages = settings.config.messages
        queue, inbound = messages.queue, messages.inbound
        self.key = join_key(channel, account.id if account else "default")
        self.access = Access(settings, account) if account else None
        self.counts = Admissions(channel)
        mode, quiet_ms = (
            queue.by_channel.get(channel, queue.mode),
            queue.debounce_ms_by_channel.get(channel, queue.debounce_ms),
        )
        self.queue = QueuePolicy(mode, queue.cap, queue.drop, quiet_ms)
        own_limit = account.settings.history_limit if account else None
        self.history_limit = messages.group_chat.history_limit if own_limit is None else own_limit
        self._debounce_ms = inbound.by_channel.get(channel, inbound.debounce_ms if account else 0)
        self._coalesces = bool(account and account.settings.coalesce_same_sender_dms)
        self._limits_senders = bool(account and account.settings.rate_limit)
        self._dedupe_ms = inbound.dedupe_ttl_ms or max(_DEDUPE_MS, account.plugin.redelivers_for_ms if account else 0)

    def hold_ms(self, envelope: Envelope, *, after_command: bool) -> int:
        """How long the message waits for more from its sender. An account's window is not for API callers."""
        message, at_once = envelope.message, after_command or (envelope.receipt and self.account)
        window_ms = 0 if at_once else self._debounce_ms
        if self._coalesces and message.target.kind == "direct" and not at_once:
            return max(window_ms or _SPLIT_MS, _ALBUM_MS if message.album else 0)
        if message.attachments:
            return _ALBUM_MS if message.album else 0
        return max(window_ms, _SPLIT_MS) if message.unfinished else window_ms

    def arrival(self, envelope: Envelope, step: str = "") -> Arrival:
        """`step` tells apart the several things that one message may cause."""
        message, target, sender = envelope.message, envelope.message.target, envelope.message.sender
        trace = ArrivalTrace(
            envelope.id,
            target.channel,
            target.account,
            target.chat,
            sender.id,
            message.message_id,
            target.thread,
            sender.username,
        )
        limited = self._limits_senders and not envelope.receipt and step in ("", "command")
        return Arrival(
            digest(envelope.id, message.revision, step) if message.revision or step else envelope.id,
            RECEIPT_TTL_MS if envelope.receipt else self._dedupe_ms,
            envelope.session,
            encode(trace).decode(),
            f"{self.key}:{sender.id}" if limited else None,
        )

    def notice(self, envelope: Envelope, markdown: str, step: str = "") -> list[bytes]:
        """The parcels of an answer that Laneway gives itself."""
        parts = notice_parts(self.style, markdown)
        run = digest(envelope.id, "notice", step)  # the parcels of all that one message causes need ids of their own
        return [
            parcel.stored()
            for parcel in pack(parts, envelope.message.target, session=envelope.session, run=envelope.id, key=run)
        ]

    @cached_property
    def style(self) -> ReplyStyle:
        return reply_style(self._settings, self._settings.default_agent, self.account)
