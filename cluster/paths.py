"""Tells a file that is missing from one that this user may not look for."""

from pathlib import Path


def reachable(path: Path) -> Path:
    """Raises `PermissionError` if it is in a forbidden folder, where `exists` and `is_file` just say no."""
    try:
        path.stat()
    except PermissionError:
        raise
    except OSError:
        pass
    return path
