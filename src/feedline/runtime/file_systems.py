"""The file system behind a URL, and the errors of its client."""

import errno
import gzip
import re
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

from feedline.runtime.errors import FormatError
from feedline.runtime.urls import PASSWORD_WITH_SLASH, SECRETS, is_web, without_secrets


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """`error`, and those that it was raised from."""
    while error is not None:
        yield error
        error = error.__cause__


def status_of(error: BaseException) -> int | None:
    """The HTTP status behind an error of aiohttp, gcsfs, botocore or the Hugging Face Hub."""
    for cause in causes(error):
        response = getattr(cause, "response", None)
        if isinstance(response, dict):
            status = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
        else:
            own = vars(cause)
            status = own.get("status") or own.get("code") or getattr(response, "status_code", None)
        if isinstance(status, int) and 400 <= status < 600:
            return status
    return None


@contextmanager
def translate_errors(url: str) -> Iterator[None]:
    """Each client has errors of its own, which quote the URL. Raise an OSError that does not."""
    try:
        yield
    except (ImportError, MemoryError, CancelledError):
        raise
    except Exception as error:
        if type(error).__module__.startswith("feedline."):
            raise
        raise _translated(error, without_secrets(url)) from None


def _translated(error: Exception, shown: str) -> OSError | FormatError:
    cause, status = error.__cause__ or error, status_of(error)
    reason = SECRETS.sub("", str(cause)) or type(cause).__name__
    if isinstance(error, gzip.BadGzipFile):  # as when a tar is listed
        return FormatError(f"this file is damaged ({reason}). Copy or download it again.", shown)
    if status in (401, 403) or (isinstance(error, PermissionError) and not error.errno):
        return PermissionError(
            f"{shown}: access is denied ({reason}). Check the credentials, and that a signed URL "
            "has not expired."
        )
    if status in (404, 410):
        return FileNotFoundError(errno.ENOENT, f"Found no such file ({reason})", shown)
    if isinstance(error, FileNotFoundError):
        if cause is error or not is_web(shown):  # fsspec calls any failure of HTTP a missing file
            return FileNotFoundError(errno.ENOENT, "Found no such file", shown)
    elif isinstance(error, OSError) and error.errno and not status:  # such as a full disk here
        return OSError(error.errno, f"{shown}: {reason}")
    if any(isinstance(one, TimeoutError) for one in causes(error)):
        return TimeoutError(f"{shown}: the server has stopped answering")
    if type(error).__name__ == "ClientPayloadError":  # whose cause claims a status of 400
        reason = "the download was cut, or cannot be decoded"
    return ConnectionError(f"{shown}: {reason}")


def file_system_of(url: str, **options: Any) -> tuple[Any, str]:
    """The fsspec file system behind `url`, with no listing remembered, and the path on it."""
    import fsspec

    # A client would take a part of such a password for the path, and quote it.
    if re.search(PASSWORD_WITH_SLASH, url):
        raise ValueError(
            f'{without_secrets(url)}: the password has a "/". Write that as %2F for HTTP. Else '
            'move the password to fsspec.config.conf, as in {"ftp": {"password": "a/b"}}.'
        )
    with translate_errors(url):
        if is_web(url):
            fsspec.get_filesystem_class("http")  # which says what to install
            from feedline.runtime.web import WebFileSystem

            return WebFileSystem(**options), url
        if "%" in url:  # as in zip://a::https://host/a%2Fb
            options |= {web: {"encoded": True} for web in ("http", "https") if f"::{web}:" in url}
        system, path = fsspec.url_to_fs(url, **options)
        system.invalidate_cache()
    return system, path
