"""Where local state lives."""

import os
from pathlib import Path

from platformdirs import user_data_path


def home() -> Path:
    return Path(os.environ.get("SAMEHAND_HOME") or user_data_path("samehand")).expanduser()
