"""The way out of a running reply."""

from typing import Protocol

from laneway.outgoing import Part, Rendered


class Outlet(Protocol):
    """The worker's side. A reply never has two calls in flight."""

    can_edit: bool

    async def post(self, parts: list[Part], text: str) -> None:
        """Stores parts in the outbox, with the stretch of `Reply.text` that they cover. They use up every preview."""

    async def preview(self, message_id: str, message: Rendered, reply_to: str) -> str | None:
        """Edits a preview, or creates one if `message_id` is empty, and returns its id.

        `None` means "try later". That is also the answer to a new preview that would overtake posted parts.
        Raises `MessageGone` and `OutcomeUnknown`.
        """
