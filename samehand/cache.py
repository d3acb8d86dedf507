"""Embeddings on disk by content and model, so that no scan reads the same page twice."""

import hashlib
import logging
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from samehand import __version__
from samehand.embedding import Embedding
from samehand.errors import InputError
from samehand.pages import Document, opened

_log = logging.getLogger(__name__)


class Cache:
    """One file for each document. Any of them may be deleted at any time."""

    def __init__(self, folder: Path, model: str) -> None:
        # The ink step is code, not part of the model, and may change with the release.
        self._folder = folder / f"{model}-{__version__}"
        self._writable = True

    def get(self, document: Document, embed: Callable[[], Embedding]) -> Embedding:
        try:
            with opened(document) as file:
                digest = hashlib.file_digest(file, "sha256")  # type: ignore[call-overload]
        except (InputError, OSError):
            return embed()  # which reports the cause
        digest.update(repr((document.page, document.region)).encode())
        key = digest.hexdigest()
        entry = self._folder / key[:2] / key[2:]
        try:
            return Embedding.model_validate_json(entry.read_bytes())
        except (OSError, ValueError):
            embedding = embed()
        if self._writable and not any(page.failed for page in embedding.pages):
            self._put(entry, embedding)
        return embedding

    def _put(self, entry: Path, embedding: Embedding) -> None:
        try:
            entry.parent.mkdir(parents=True, exist_ok=True)
            handle, draft = tempfile.mkstemp(dir=entry.parent)
            with os.fdopen(handle, "w") as file:
                file.write(embedding.model_dump_json())
            Path(draft).replace(entry)
        except OSError as error:
            self._writable = False
            _log.warning("%s: %s. Going on without the cache.", self._folder, error.strerror)
