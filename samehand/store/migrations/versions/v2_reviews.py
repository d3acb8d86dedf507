"""Images of a scan's leading pages, the known pages of a saved scan, and reviewers' decisions."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def _table(name: str, keys: list[str], *columns: sa.Column[Any]) -> None:
    owner = sa.Column(
        "scan", sa.Text, sa.ForeignKey("scans.id", ondelete="CASCADE"), primary_key=True
    )
    op.create_table(
        name, owner, *(sa.Column(k, sa.Integer, primary_key=True) for k in keys), *columns
    )


def _needed(name: str, kind: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False)


def upgrade() -> None:
    page = ["position", "page"]
    _table("images", page, _needed("thumbnail", sa.LargeBinary), _needed("image", sa.LargeBinary))
    _table("decisions", page, _needed("decision", sa.Text), _needed("decided", sa.Double))
    texts = _needed("name", sa.Text), _needed("embedding", sa.Text)
    _table("known_pages", ["position"], *texts, sa.Column("image", sa.LargeBinary))
