"""Everything that samehand raises on purpose. Each error has a stable `code`."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class SamehandError(Exception):
    """The base of all errors whose message is meant for the user."""

    code = "error"


class InputError(SamehandError):
    """An argument, option or table is wrong."""

    code = "invalid_input"

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field
        """The argument at fault, where a call has several."""


class UnreadableFileError(InputError):
    """A file is missing, empty, damaged or not an image."""

    code = "unreadable_file"


class LimitError(InputError):
    """An input is larger than a stated limit."""

    code = "limit_exceeded"


class ModelMismatchError(InputError):
    """An embedding was made by another model."""

    code = "model_mismatch"


class NoHandwritingError(InputError):
    """A known sample is blank, printed or a picture."""

    code = "no_handwriting"


class ModelKindError(InputError):
    """The model's kind of classifier cannot answer this question."""

    code = "wrong_model_kind"


class BundleError(SamehandError):
    """A bundle cannot be loaded or written."""

    code = "invalid_bundle"


class DeviceError(SamehandError):
    """The device that was asked for does not work here."""

    code = "device_unavailable"


def explain(error: "ValidationError") -> str:
    """The first few faults, each with its field, in one line."""
    faults = [(".".join(map(str, fault["loc"])), fault["msg"]) for fault in error.errors()[:3]]
    return "; ".join(f"{field}: {cause}" if field else cause for field, cause in faults)
