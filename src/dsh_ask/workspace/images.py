"""Images for the model. We keep a copy, because the conversation needs it after the file has changed."""

import os
import re
from hashlib import sha256
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path

from dsh_ask.core.home import Home
from dsh_ask.core.messages import Image
from dsh_ask.core.paths import prune, write_private
from dsh_ask.core.routes import Route
from dsh_ask.llm.protocols import largest_image
from dsh_ask.workspace.access import Unusable

_SIGNATURES = (
    rb"(?s)(?P<png>\x89PNG\r\n\x1a\n)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8[79]a)|(?P<webp>RIFF.{4}WEBP)"
)
# Anthropic refuses a longer side than the first, and than the second once a request has over 20 images.
_LONGEST_SIDE = 8000
_SCALED_SIDE = 2000
# Decoding takes four bytes for each.
_MOST_PIXELS = 80_000_000
_MOST_KEPT, _MOST_KEPT_BYTES = 5000, 2 << 30


def keep_image(home: Home, route: Route, path: Path, content: bytes) -> Image | None:
    """`None` if `content` is no image. Raises `Unusable` if the model cannot be shown it."""
    if not (signature := re.match(_SIGNATURES, content)):
        return None
    if not route.vision:
        raise Unusable("no_vision", path, model=route.model)
    kind, side, most_bytes = signature.lastgroup, max(_size(content)), largest_image(route) * 2**20
    is_too_heavy = len(content) > most_bytes
    if (side > _SCALED_SIDE or is_too_heavy) and find_spec("PIL"):
        kind, content = _scaled(path, content, most_bytes)
    elif side > _LONGEST_SIDE or is_too_heavy:
        raise Unusable("no_scaler", path)
    copy = home.images / f"{sha256(content).hexdigest()[:32]}.{kind}"
    try:
        os.utime(copy)  # The images longest unused go first.
    except FileNotFoundError:
        write_private(copy, content, durable=True)
        prune(home.images.iterdir(), count=_MOST_KEPT, size=_MOST_KEPT_BYTES)
    return Image(str(copy), f"image/{kind}")


def caption(image: Image, content: bytes) -> str:
    """Gives both sizes of a scaled image, since positions in it are no longer the file's."""
    original, sent = _size(content), _size(Path(image.path).read_bytes())
    scaling = " {}x{} shown as {}x{},".format(*original, *sent) if sent != original else ""
    return f"({image.media_type},{scaling} {len(content)} bytes)"


def _size(content: bytes) -> tuple[int, int]:
    import imagesize  # type: ignore[import-untyped]

    width, height = imagesize.get(BytesIO(content))
    return width, height


def _scaled(path: Path, content: bytes, most_bytes: float) -> tuple[str, bytes]:
    """The kind and the bytes of a smaller copy. PNG keeps text sharp, so JPEG is for what needs it."""
    import PIL.Image
    import PIL.ImageOps

    width, height = _size(content)
    if width * height > _MOST_PIXELS:
        raise Unusable("bad_image", path)
    try:
        original = PIL.Image.open(BytesIO(content))
        picture = PIL.ImageOps.exif_transpose(original).convert("RGBA")
    except (OSError, ValueError, SyntaxError, PIL.Image.DecompressionBombError):
        raise Unusable("bad_image", path) from None
    picture.thumbnail((_SCALED_SIDE, _SCALED_SIDE))
    if original.format not in ("JPEG", "MPO"):
        picture.save(png := BytesIO(), "png")
        if png.tell() <= most_bytes:
            return "png", png.getvalue()
    opaque = PIL.Image.alpha_composite(PIL.Image.new("RGBA", picture.size, "white"), picture)
    opaque.convert("RGB").save(jpeg := BytesIO(), "jpeg", quality=85)
    return "jpeg", jpeg.getvalue()
