"""Errors that are the user's to fix. The command prints them without a traceback."""

import importlib
from collections.abc import Iterable
from types import ModuleType


class InputError(ValueError):
    """Input that the user must change. The message names the file, the place and the remedy."""


class MissingExtra(InputError):
    """A part of the installation is missing. No file is at fault, so none may be skipped for it."""


class RunError(RuntimeError):
    """Sound input that could not be processed here and now, such as a cluster with no workers."""


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or say how to install the extra that brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtra(
            f'This needs {module}, which did not load ({error}). In the voicedask folder, run: pip install ".[{extra}]"'
        ) from error


def listing(items: Iterable[object], most: int = 10) -> str:
    """Join `items` for a message, as in "a, b and 7 more"."""
    names = [str(item) for item in items]
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
