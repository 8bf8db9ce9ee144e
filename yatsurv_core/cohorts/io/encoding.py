"""Decoding a file's bytes."""

import re

import chardet
import numpy as np

from yatsurv_core.cohorts.messages import ReadOptionError

_ERA = chardet.EncodingEra.MODERN_WEB


def detect_encoding(content: bytes) -> tuple[str, tuple[str, ...]]:
    """Return the encoding of ``content``, and a warning that names it unless it is ASCII or Unicode."""
    # Digits and repeats mislead the detector, so it is shown each word once. Text with a byte-order mark is one word.
    first = max(int(np.argmax(np.frombuffer(content, np.uint8) > 127)) - 200, 0)
    words = dict.fromkeys(re.findall(rb"(?s)\A[\xfe\xff\0]{2}.*|[@-\xff]+", content[first : first + 200_000]))
    sample = b" ".join(word for index, word in enumerate(words) if index < 20 or not word.isascii())
    encoding = chardet.detect(sample, encoding_era=_ERA, prefer_superset=True)["encoding"] or "UTF-8"
    if sample.isascii() or encoding.lower().startswith("utf"):
        return encoding, ()
    return encoding, (f"The file was read as {encoding}. If letters look wrong, name its encoding.",)


def decode_text(content: bytes, encoding: str) -> str:
    try:
        return content.decode(encoding)
    except LookupError:
        raise ReadOptionError(
            f"'{encoding}' is not an encoding. Name one such as utf-8 or cp1252.", "encoding"
        ) from None
    except UnicodeError:
        raise ReadOptionError(f"The file is not text in {encoding}. Name its encoding.", "encoding") from None
