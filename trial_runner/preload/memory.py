"""Lays out the preloaded interpreter's memory for forking. A short trial spends most of its time on page tables and
on copying the pages that it writes to. Nothing here changes what a program sees."""

from __future__ import annotations

import ctypes
import gc
import typing

from libraries import libc

_MADV_COLLAPSE = 25  # Linux 6.1; an older one refuses it
_HUGE_PAGE = 2 << 20


def empty_caches() -> None:
    """Each fork would otherwise do so as it exits. Call it after gc.freeze."""
    for clear in getattr(typing, "_cleanups", []):  # libraries built with nanobind call these
        clear()
    gc.collect()  # for Python's lists of spare objects


def use_huge_pages() -> None:
    """A fork then copies one entry of the page table in place of 512, and an exit frees one. It takes as long
    as copying the memory."""
    with open("/proc/self/smaps", errors="replace") as maps:
        lines = [line.split() for line in maps if not line[0].isupper() or line.startswith("Anonymous:")]
    for mapping, (_, kibibytes, _) in zip(lines[::2], lines[1::2]):
        start, end = (int(address, 16) for address in mapping[0].split("-"))
        is_mostly_used = int(kibibytes) * 1024 > (end - start) / 2
        start, end = start + -start % _HUGE_PAGE, end - end % _HUGE_PAGE
        if mapping[1] == "rw-p" and mapping[5:] in ([], ["[heap]"]) and is_mostly_used and start < end:
            libc.madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), _MADV_COLLAPSE)
