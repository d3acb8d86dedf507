"""The `samehand` command."""

import atexit
import gc
import logging
import os
import sys
from collections.abc import Sequence

from samehand.cli.parser import build_parser
from samehand.errors import SamehandError

_TRAINING = ("torch", "torchvision", "onnxscript", "pytorch_metric_learning", "safetensors")
_EXTRAS = dict.fromkeys(_TRAINING, "train") | {"dask": "dask", "distributed": "dask"}


def main(arguments: Sequence[str] | None = None) -> int:
    options = build_parser().parse_args(arguments)
    logging.basicConfig(format="samehand: %(message)s")
    # Each saves up to a tenth of a short command: a last search for garbage, and idle threads.
    atexit.register(gc.freeze)
    if options.command != "train":
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        from samehand.cli import commands

        getattr(commands, options.command)(options)
        sys.stdout.flush()
    except SamehandError as error:
        return _fail(str(error))
    except BrokenPipeError:  # the reader, such as `head`, has what it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except ModuleNotFoundError as error:
        if error.name not in _EXTRAS:
            raise
        advice = f"in a clone, pip install '.[{_EXTRAS[error.name]}]'"
        return _fail(f"{options.command} needs {error.name}: {advice}")
    except KeyboardInterrupt:
        return 130
    return 0


def _fail(message: str) -> int:
    print(f"samehand: error: {message}", file=sys.stderr)
    return 1
