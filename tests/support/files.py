"""Files for the tests to send, and ways to send them."""

import base64
import struct
import zlib

MP3 = b"ID3\x04\0\0\0\0\0\0"


def png(shade=0):
    """A valid picture of 8 by 8 pixels."""

    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = struct.pack(">IIBBBBB", 8, 8, 8, 0, 0, 0, 0)
    pixels = zlib.compress((b"\0" + bytes([shade]) * 8) * 8)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")


def encoded(data):
    return base64.b64encode(data).decode()


def data_url(data, media_type="image/png"):
    return f"data:{media_type};base64,{encoded(data)}"


def attached(name="shot.png", media_type="image/png", data=None):
    return {"name": name, "media_type": media_type, "data": encoded(png() if data is None else data)}


def files_sent_to(call):
    """The bytes of each file in a request to a model."""
    parts = [part for each in call.body["messages"] if isinstance(each["content"], list) for part in each["content"]]
    urls = [part.get("image_url", {}).get("url") or part.get("file", {}).get("file_data") for part in parts]
    return [base64.b64decode(url.partition(",")[2]) for url in urls if url]
