"""Loads tiktoken encodings, once per process. o200k_base is bundled, so it works offline."""

from __future__ import annotations

import binascii
import hashlib
import lzma
import os
import sys
import threading
from importlib import resources

import tiktoken

from clawvm.core.errors import ClawVMError, InvalidInputError

BUNDLED_ENCODING = "o200k_base"

_VOCABULARY = resources.files("clawvm.text") / "vocab" / "o200k_base.tiktoken.xz"
_VOCABULARY_SHA256 = "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d"
# The pre-tokeniser is part of the encoding's definition; tiktoken has it only behind its download.
_WITHOUT_LOOKAHEAD = "|".join(
    [
        r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+"
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?",
        r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*"
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?",
        r"\p{N}{1,3}",
        r" ?[^\s\p{L}\p{N}]+[\r\n/]*",
        r"\s*[\r\n]+",
    ]
)
# As one group, those run as one automaton and not five, which counts a fifth faster.
_PRETOKENISER = rf"(?:{_WITHOUT_LOOKAHEAD})|\s+(?!\S)|\s+"

_loaded: dict[str, tiktoken.Encoding] = {}
_loading = threading.Lock()

if sys.platform != "win32":
    # A child forked during a load would inherit a lock that nobody releases.
    os.register_at_fork(
        before=_loading.acquire, after_in_parent=_loading.release, after_in_child=_loading.release
    )


def load_encoding(name: str) -> tiktoken.Encoding:
    if name not in _loaded:
        with _loading:
            if name not in _loaded:
                _loaded[name] = _load_bundled() if name == BUNDLED_ENCODING else _load_other(name)
    return _loaded[name]


def _load_bundled() -> tiktoken.Encoding:
    try:
        vocabulary = lzma.decompress(_VOCABULARY.read_bytes())
    except (OSError, lzma.LZMAError) as error:
        raise _damaged(str(error)) from error
    if hashlib.sha256(vocabulary).hexdigest() != _VOCABULARY_SHA256:
        raise _damaged("its SHA-256 does not match")
    fields = vocabulary.split()
    ranks = dict(zip(map(binascii.a2b_base64, fields[::2]), map(int, fields[1::2]), strict=True))
    return tiktoken.Encoding(
        BUNDLED_ENCODING, pat_str=_PRETOKENISER, mergeable_ranks=ranks, special_tokens={}
    )


def _damaged(reason: str) -> ClawVMError:
    return ClawVMError(
        f"The vocabulary {_VOCABULARY} is damaged: {reason}. Reinstall clawvm.",
        code="DAMAGED_INSTALL",
    )


def _load_other(name: str) -> tiktoken.Encoding:
    try:
        return tiktoken.get_encoding(name)
    except (OSError, ValueError) as error:
        raise InvalidInputError(
            f"Cannot load the tiktoken encoding {name!r}: {error}. Only {BUNDLED_ENCODING} is "
            "bundled. To use another offline, set TIKTOKEN_CACHE_DIR to a folder that holds it."
        ) from error
