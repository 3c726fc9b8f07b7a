"""The pictures of a turn, fetched for a model that can see."""

import asyncio
import re
from base64 import b64encode

from laneway.agent import Turn
from laneway.envelope import Attachment
from laneway.errors import LanewayError
from laneway.log import describe, get_logger
from laneway_workers.agents.wire import Image

MAX_IMAGES = 10
MAX_IMAGE_BYTES = 3_750_000  # 5 MB in base64, the most that Anthropic takes
IMAGE_TOKENS = 1600

# The four formats that both APIs take. They refuse a stated type that the content belies, and platforms do mislabel.
_FORMAT = re.compile(rb"(?P<jpeg>\xff\xd8\xff)|(?P<png>\x89PNG)|(?P<gif>GIF8)|(?P<webp>RIFF....WEBP)", re.DOTALL)

log = get_logger()


async def _fetch(turn: Turn, attachment: Attachment) -> Image | None:
    if (attachment.size or 0) > MAX_IMAGE_BYTES:
        return None
    try:
        data = await turn.read(attachment)
    except LanewayError as error:
        log.warning("an image could not be fetched", turn=turn.id, error=describe(error))
        return None
    match = _FORMAT.match(data)
    return (
        Image(f"image/{match.lastgroup}", b64encode(data).decode()) if match and len(data) <= MAX_IMAGE_BYTES else None
    )


async def fetch_images(turn: Turn) -> list[Image]:
    """Those that a model can take. One that is gone, too large or in another format is left out."""
    pictures = [a for a in turn.attachments if a.kind == "image" or a.mime.startswith("image/")][:MAX_IMAGES]
    return [image for image in await asyncio.gather(*(_fetch(turn, picture) for picture in pictures)) if image]
