"""Results to CSV and JSON, in a file or on standard output."""

import csv
import io
import json
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from samehand.errors import InputError

PAIR_COLUMNS = ("a", "b", "score", "log10_lr", "probability", "verdict")
SCAN_COLUMNS = ("rank", "item", "page", *PAIR_COLUMNS[2:], "reason", "region")

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def check_out(out: Path | None, suffixes: Sequence[str] = (".csv", ".json")) -> None:
    """Refuse a destination now, not after hours of work. The suffix keeps scans from harm."""
    if out is None:
        return
    if out.suffix.lower() not in suffixes:
        raise InputError(f"{out}: the name must end in {' or '.join(suffixes)}")
    if out.is_dir() or not out.parent.is_dir() or not os.access(out.parent, os.W_OK):
        raise InputError(f"{out}: cannot be written; its folder must exist and be writable")


def write_rows(rows: Iterable[Any], columns: Sequence[str], out: Path | None) -> None:
    """CSV has `columns`. JSON has every field."""
    if out and out.suffix.lower() == ".json":
        with replacing(out) as file:
            file.write("[")
            for index, row in enumerate(rows):
                record = {
                    name: getattr(row, name) for name in (*columns, *row.__dataclass_fields__)
                }
                file.write(f"{',' if index else ''}\n{json.dumps(record)}")
            file.write("\n]\n")
    elif out:
        with replacing(out, "utf-8-sig") as file:  # without the mark, Excel misreads names
            _write_csv(rows, columns, file)
    else:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(newline="", errors="surrogateescape")
        _write_csv(rows, columns, sys.stdout, "\n")


@contextmanager
def replacing(out: Path, encoding: str = "utf-8") -> Iterator[TextIO]:
    """A text file that takes the place of `out` only once it is complete."""
    draft = out.with_name(f".{out.name}.{os.getpid()}.part")
    try:
        with draft.open("w", encoding=encoding, errors="surrogateescape", newline="") as file:
            yield file
        draft.replace(out)
    finally:
        draft.unlink(missing_ok=True)


def _write_csv(
    rows: Iterable[Any], columns: Sequence[str], file: TextIO, line_end: str = "\r\n"
) -> None:
    writer = csv.writer(file, lineterminator=line_end)
    writer.writerow(columns)
    writer.writerows([_cell(getattr(row, name)) for name in columns] for row in rows)


def _cell(value: Any) -> Any:
    if isinstance(value, tuple):
        return ",".join(map(str, value))
    if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS):
        return f"'{value}"
    return value
