"""Strips the metadata from image files. Pillow refuses a file with a bad comment or profile, which viewers show."""

_PNG = b"\x89PNG\r\n\x1a\n"
_PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND")
_START_OF_SCAN = 0xDA


def _bare_png(content: bytes) -> bytes:
    kept, at = [_PNG], len(_PNG)
    while at < len(content):
        end = at + 12 + int.from_bytes(content[at : at + 4])
        if content[at + 4 : at + 8] in _PIXEL_CHUNKS:
            kept.append(content[at:end])
        at = end
    return b"".join(kept)


def _bare_jpeg(content: bytes) -> bytes:
    kept, at = [content[:2]], 2
    while at + 1 < len(content) and content[at] == 0xFF and content[at + 1] != _START_OF_SCAN:
        segment = content[at : at + 2 + int.from_bytes(content[at + 2 : at + 4])]
        # Of the application segments, EXIF turns the picture and Adobe's names its colour space.
        needed = segment.startswith((b"Exif", b"Adobe"), 4) and len(segment) >= 16
        if needed or not 0xE0 <= segment[1] <= 0xEF:
            kept.append(segment)
        at += len(segment)
    return b"".join([*kept, content[at:]])


def without_metadata(content: bytes) -> bytes:
    """Return a PNG or JPEG file with only what its pixels need, and any other file as it is."""
    if content.startswith(_PNG):
        return _bare_png(content)
    return _bare_jpeg(content) if content.startswith(b"\xff\xd8") else content
