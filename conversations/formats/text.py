"""Text files, however they were saved: any usual encoding, any line ending."""

import codecs
import re
from pathlib import Path

from conversations.errors import InputError

MEGABYTE = 1_000_000
MAX_BYTES = 200 * MEGABYTE
# UTF-32 comes first, because its little-endian mark begins with UTF-16's.
MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
# Without a mark, the zero bytes around the opening ASCII characters give the encoding away.
UNMARKED = {
    rb"([^\0]\0\0\0){2}": "utf-32-le",
    rb"(\0\0\0[^\0]){2}": "utf-32-be",
    rb"([^\0]\0){2}": "utf-16-le",
    rb"(\0[^\0]){2}": "utf-16-be",
}
CONTROL = re.compile("[\x01-\x08\x0e-\x19]")
SAMPLE = 4096


def read_text(path: Path, max_bytes: int = MAX_BYTES, name: str | None = None) -> str:
    return decode(read_bytes(path, max_bytes, name), name or path.name)


def read_bytes(path: Path, max_bytes: int = MAX_BYTES, name: str | None = None) -> bytes:
    name = name or str(path)
    try:
        if path.is_dir():
            raise InputError(f"{name} is a folder; name a file inside it.")
        if path.stat().st_size > max_bytes:
            raise too_large(name, max_bytes)
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)  # a pipe has no size to check beforehand
    except FileNotFoundError:
        raise InputError(f"{name} does not exist; check the path.") from None
    except OSError as error:
        raise InputError(f"{name} cannot be read ({error.strerror}); check the path and its permissions.") from None
    if len(data) > max_bytes:
        raise too_large(name, max_bytes)
    return data


def too_large(name: str, max_bytes: int) -> InputError:
    return InputError(f"{name} is larger than the limit of {max_bytes / MEGABYTE:g} MB; use a smaller file.")


def decode(data: bytes, name: str) -> str:
    """The text, with no byte-order mark and with every line ending in a line feed."""
    encoding = _encoding(data)
    try:
        text = data.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        text = _as_windows_1252(data) if encoding is None else ""
        if not text:
            _refuse_binary(data.decode(error.encoding, "replace"), name)
            line = data[: error.start].decode(error.encoding, "replace").count("\n") + 1
            raise InputError(
                f"{name}, line {line}: the text is cut short or its encoding is broken; save it again as UTF-8."
            ) from None
    _refuse_binary(text, name)
    text = text.lstrip("\ufeff").removesuffix("\x1a")
    if not text or text.isspace():
        raise InputError(f"{name} is empty; check that it was saved.")
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def _encoding(data: bytes) -> str | None:
    marked = (encoding for mark, encoding in MARKS.items() if data.startswith(mark))
    unmarked = (encoding for opening, encoding in UNMARKED.items() if re.match(opening, data))
    return next(marked, None) or next(unmarked, None)


def _as_windows_1252(data: bytes) -> str:
    """Empty when the bytes are more likely damaged UTF-8, which this encoding would garble without complaint."""
    as_utf8 = data.decode("utf-8", "replace")
    broken = as_utf8.count("\ufffd")
    sound = len(as_utf8) - len(as_utf8.encode("ascii", "ignore")) - broken
    if sound * 10 >= broken:  # real Windows-1252 forms a UTF-8 sequence only by rare accident
        return ""
    try:
        return data.decode("cp1252")
    except UnicodeDecodeError:
        return ""


def _refuse_binary(text: str, name: str) -> None:
    opening = text[:SAMPLE]
    if "\0" in text or len(CONTROL.findall(opening)) * 50 > len(opening):
        raise InputError(f"{name} is not a text file; save it as plain UTF-8 text.")
