"""URLs: what may be shown of them, and the errors of the clients behind them."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_SECRETS = re.compile(r"(?<=://)[^/\s]*@|\?[^\s'\"]*")


def is_url(text: str) -> bool:
    return re.match(r"([a-zA-Z][a-zA-Z0-9+.-]+::)*[a-zA-Z][a-zA-Z0-9+.-]+://", text) is not None


def without_secrets(place: str) -> str:
    """A path as it is, or a URL without its password and query, for messages and manifests.

    >>> without_secrets("https://ann:pass@example.org/day_0?signature=1234")
    'https://example.org/day_0'
    """
    return _SECRETS.sub("", place) if "://" in place else place


@contextmanager
def reaching(url: str) -> Iterator[None]:
    """Each client has errors of its own, which quote the URL. Raise an OSError that does not."""
    try:
        yield
    except (ImportError, MemoryError):
        raise
    except Exception as error:
        cause = error.__cause__ or error  # fsspec reports any failure of HTTP as a missing file
        reason = _SECRETS.sub("", str(cause)) or type(cause).__name__
        if isinstance(error, FileNotFoundError):
            reason = "Found no such file" if cause is error else f"Found no such file ({reason})"
            raise FileNotFoundError(errno.ENOENT, reason, without_secrets(url)) from None
        if isinstance(error, OSError) and error.errno:  # such as a full disk here
            raise OSError(error.errno, f"{without_secrets(url)}: {reason}") from None
        kind = PermissionError if isinstance(error, PermissionError) else ConnectionError
        raise kind(f"{without_secrets(url)}: {reason}") from None


def file_system_of(url: str, **options: Any) -> tuple[Any, str]:
    """The fsspec file system behind `url`, with no listing remembered, and the path on it."""
    import fsspec

    with reaching(url):
        system, path = fsspec.url_to_fs(url, **options)
        system.invalidate_cache()
    return system, path
