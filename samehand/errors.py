"""Everything that samehand raises on purpose. Each error has a stable `code`."""


class SamehandError(Exception):
    """The base of all errors whose message is meant for the user."""

    code = "error"


class InputError(SamehandError):
    """An argument, option or table is wrong."""

    code = "invalid_input"


class UnreadableFileError(InputError):
    """A file is missing, empty, damaged or not an image."""

    code = "unreadable_file"


class LimitError(InputError):
    """An input is larger than a stated limit."""

    code = "limit_exceeded"


class ModelMismatchError(InputError):
    """An embedding was made by another model."""

    code = "model_mismatch"


class BundleError(SamehandError):
    """A bundle cannot be loaded or written."""

    code = "invalid_bundle"


class DeviceError(SamehandError):
    """The device that was asked for does not work here."""

    code = "device_unavailable"
