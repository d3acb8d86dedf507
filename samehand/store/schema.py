"""The tables as they are today. A change here needs a file in `migrations/versions`."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
)

REVISION = "2"

metadata = MetaData()


def _owner(name: str, table: str, *, key: bool = True) -> Column[str]:
    owner = ForeignKey(f"{table}.id", ondelete="CASCADE")
    return Column(name, Text, owner, primary_key=key, nullable=False)


def _page_key() -> list[Column[Any]]:
    """A page of a scan, by which its row, image and decision are joined."""
    place = [Column(name, Integer, primary_key=True) for name in ("position", "page")]
    return [_owner("scan", "scans"), *place]


def _needed(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name in names]


# Times are seconds since 1970: SQLite would drop a time zone.
authors = Table(
    "authors", metadata, Column("id", Text, primary_key=True), *_needed(Double, "created")
)
samples = Table(
    "samples",
    metadata,
    Column("id", Text, primary_key=True),
    _owner("author", "authors", key=False),
    *_needed(Text, "digest", "name"),
    *_needed(Double, "created"),
    Column("page", Integer),
    Column("region", Text),
    *_needed(LargeBinary, "content"),
    UniqueConstraint("author", "digest", name="one_copy"),
)
embeddings = Table(
    "embeddings",
    metadata,
    _owner("sample", "samples"),
    Column("edition", Text, primary_key=True),
    *_needed(Text, "embedding"),
)
scans = Table(
    "scans",
    metadata,
    Column("id", Text, primary_key=True),
    Column("idempotency_key", Text, unique=True),
    *_needed(Text, "fingerprint", "state"),
    *_needed(JSON, "request"),
    *_needed(Double, "created", "lease_until"),
    Column("finished", Double),
    Column("worker", Text),
    Column("model", Text),
    Column("error", Text),
    Column("files", Integer),
    *_needed(Integer, "files_done", "stalls"),
    *_needed(BigInteger, "pages_done", "pages_failed"),
    Column("profile", LargeBinary),
    Index("scans_by_state", "state", "created"),
)
uploads = Table(
    "uploads",
    metadata,
    _owner("scan", "scans"),
    Column("position", Integer, primary_key=True),
    *_needed(Text, "name"),
    *_needed(LargeBinary, "content"),
)
items = Table(
    "items",
    metadata,
    _owner("scan", "scans"),
    Column("position", Integer, primary_key=True),
    Column("upload", Integer),
    *_needed(JSON, "item"),
)
results = Table(
    "results",
    metadata,
    *_page_key(),
    # Negated, with a large number for none, so that one plain index gives the ranking.
    *_needed(Double, "less_ratio", "less_score"),
    Column("probability", Double),
    *_needed(JSON, "found"),
    Index("results_by_rank", "scan", "less_ratio", "less_score", "position", "page"),
)
RANKING = results.c.less_ratio, results.c.less_score, results.c.position, results.c.page
images = Table(
    "images",
    metadata,
    *_page_key(),
    *_needed(LargeBinary, "thumbnail", "image"),
)
# Not tied to `results`, which a change of model empties.
decisions = Table(
    "decisions",
    metadata,
    *_page_key(),
    *_needed(Text, "decision"),
    *_needed(Double, "decided"),
)
known_pages = Table(
    "known_pages",
    metadata,
    _owner("scan", "scans"),
    Column("position", Integer, primary_key=True),
    *_needed(Text, "name", "embedding"),
    Column("image", LargeBinary),
)
