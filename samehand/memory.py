"""Dealings with the C library's allocator, where that is glibc's. Elsewhere they do nothing."""

import ctypes
import sys

import numpy as np

_LIBC = ctypes.CDLL(None) if sys.platform == "linux" else None
_ARENA_MAX = -8  # M_ARENA_MAX


def reuse_page_buffers() -> None:
    """By default each is mapped and cleared anew by the system: a tenth of a page's time.

    glibc keeps freed blocks up to the size of the largest that it has seen freed, at most 32 MiB.
    """
    np.empty(31 << 20, np.uint8)


def limit_heaps(count: int) -> None:
    """Otherwise each thread has one, and each keeps the memory of the largest page that it read."""
    if hasattr(_LIBC, "mallopt"):
        _LIBC.mallopt(_ARENA_MAX, count)  # type: ignore[union-attr]


def give_back() -> None:
    if hasattr(_LIBC, "malloc_trim"):
        _LIBC.malloc_trim(0)  # type: ignore[union-attr]
