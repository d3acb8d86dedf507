"""Downloads that are kept for a while, so that a second look needs no second request."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from samehand.catalogue.fetch import Opener
from samehand.catalogue.item import Item
from samehand.pages import Document, opened


class Shelf:
    def __init__(self, opener: Opener, folder: Path) -> None:
        self._opener, self._folder = opener, folder
        self._kept: dict[tuple[str, ...], tuple[Path, str]] = {}

    @contextmanager
    def open(self, item: Item) -> Iterator[tuple[Document, str]]:
        if item.urls in self._kept and not item.problem:
            path, url = self._kept[item.urls]
            yield Document(path, item.name), url
            return
        with self._opener.open(item) as (document, url):
            if url:
                path = self._folder / uuid.uuid4().hex
                with opened(document) as file, path.open("wb") as copy:
                    shutil.copyfileobj(file, copy)
                self._kept[item.urls] = path, url
            yield document, url
