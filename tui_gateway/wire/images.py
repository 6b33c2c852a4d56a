"""Images that a server will not take: made smaller, or else left out. Stored ones never change."""

import base64
import io
import re
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from sessions.messages import Message, inline_image

from .extras import complaint
from .failures import Failure
from .request import Request

if TYPE_CHECKING:
    from PIL import Image

Substitutes = Mapping[str, str]
"""For an image's URL, that of a smaller copy, or LEFT_OUT."""
LEFT_OUT = ""
_UNSEEN = "(The image was left out, as it cannot be sent to you. Do not guess at what it shows.)"
# The last is how llama.cpp refuses an image in a result, on the Responses API.
_REFUSED = "(?i)image|multimodal|vision|output of tool call should be"
_BLIND = r"(?i)multimodal|vision|mmproj|not support|only supported|unknown variant|tool call"
_TOO_MANY = r"(?i)(?:at most|up to|maximum of|more than) (\d+) image"
_MOST_GUESSES = 8
_SIDES = (2000, 1400, 1000, 700, 500)
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")


def substituted(messages: Sequence[Message], substitutes: Substitutes) -> Sequence[Message]:
    def changed(message: Message) -> Message:
        sent = [substitutes.get(url, url) for url in message.images]
        if LEFT_OUT in sent and message.role == "tool":
            message = replace(message, content=f"{message.content}\n{_UNSEEN}".strip())
        elif LEFT_OUT in sent:
            message = replace(message, notes=f"{message.notes}\n(An image was left out.)".strip())
        return replace(message, images=tuple(filter(None, sent)))

    return [changed(m) if m.images else m for m in messages] if substitutes else messages


def too_large(failure: Failure) -> bool:
    if failure.status == 413:
        return "rate_limit" not in failure.raw  # Groq's is about tokens per minute.
    return failure.kind == "rejected" and bool(
        re.search(
            r"(?i)\b(?:image|payload|body|entity)\b.{0,60}(?:exceed|too (?:large|big))", failure.raw
        )
    )


def smaller(failure: Failure, sent: Substitutes, needed: Collection[str]) -> Substitutes:
    """What to change after a refusal for size. Images that are `needed` are never left out.

    `sent` has what went for each image of the request.
    """
    side = re.search(r"(?i)(?:max|limit|exceed)[^.]{0,80}?(\d{3,5}) ?(?:pixels|px)", failure.raw)
    if side and (copies := scaled(sent, int(side[1]), max(map(len, sent.values())) * 4)):
        return copies
    limit = max(map(len, sent.values())) // 2
    large = [url for url in sent if len(sent[url]) > limit]
    if copies := {url: copy for url in large if (copy := _shrunk(url, _SIDES[0], limit))}:
        return copies
    older = [url for url in sent if url not in needed]
    return dict.fromkeys([url for url in large if url in older] or older, LEFT_OUT)


def objection(failure: Failure, request: Request) -> str:
    """What the server said, if it is about images."""
    said = complaint(failure, request)
    return said if re.search(_REFUSED, said) else ""


def suspects(
    said: str, sent: Sequence[str], needed: Collection[str], answered: Collection[str]
) -> list[list[str]]:
    """Sets of images to try leaving out, the least first. Those that are `needed` go last."""
    older = [url for url in sent if url not in needed]
    guesses: list[list[str]] = []
    if most := re.search(_TOO_MANY, said):
        guesses.append(list(sent[: max(0, len(sent) - int(most[1]))]))
    elif not re.search(_BLIND, said):
        new = sorted((u for u in reversed(sent) if u not in answered), key=lambda u: u in needed)
        guesses += [[url] for url in new[:_MOST_GUESSES]]
        guesses += [[url for url in new if url not in needed], new]
    guesses += [older, list(sent)]
    distinct = {frozenset(guess): guess for guess in guesses if guess}
    return list(distinct.values())


def scaled(sent: Substitutes, side: int, chars: int) -> dict[str, str]:
    """Copies of the images that have a side over `side` pixels, or a URL over `chars`."""
    copies = {}
    for url, copy in sent.items():
        over = len(copy) > chars or ((image := _opened(copy)) and max(image.size) > side)
        if over and (small := _shrunk(url, side, chars)):
            copies[url] = small
    return copies


def _opened(url: str) -> "Image.Image | None":
    from PIL import Image  # Slow to load, and seldom needed.

    if not (inline := inline_image(url)):
        return None
    try:
        return Image.open(io.BytesIO(base64.b64decode(inline[1])), formats=_FORMATS)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None


def _shrunk(url: str, longest: int, limit: int) -> str | None:
    """A JPEG whose URL is within `limit`, if the image can be read and stays legible."""
    from PIL import Image, ImageOps

    if not (opened := _opened(url)):
        return None
    try:
        image = ImageOps.exif_transpose(opened).convert("RGBA")
    except (OSError, ValueError, SyntaxError):
        return None
    for side in (longest, *(side for side in _SIDES if side < longest)):
        image.thumbnail((side, side))
        opaque, data = Image.new("RGB", image.size, "white"), io.BytesIO()
        opaque.paste(image, mask=image)
        opaque.save(data, "JPEG", quality=85)
        copy = f"data:image/jpeg;base64,{base64.b64encode(data.getvalue()).decode()}"
        if len(copy) <= limit:
            return copy
    return None
