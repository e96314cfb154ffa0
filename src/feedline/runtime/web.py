"""fsspec's file system for HTTP, with URLs sent as given and no limit on a download's length."""

import re
from typing import Any
from urllib.parse import quote

import aiohttp
from fsspec.implementations.http import HTTPFileSystem
from yarl import URL

SILENCE_SECONDS = 60


class WebFileSystem(HTTPFileSystem):
    """Web servers through fsspec. Its settings for "http" apply, and win over these."""

    async def set_session(self) -> Any:
        self.client_kwargs: dict[str, Any] = {
            "timeout": on_silence(),
            "requote_redirect_url": False,
            "request_class": _Request,
            **self.client_kwargs,
        }
        return await super().set_session()

    def encode_url(self, url: str) -> URL:
        """A signature covers the very spelling of its URL, which the default would change."""
        origin, rest = re.split(r"(?<=[^:/])(?=[/?#]|\Z)", url, maxsplit=1)
        return URL(f"{URL(origin)}{_sendable(rest)}", encoded=True)


def on_silence() -> aiohttp.ClientTimeout:
    return aiohttp.ClientTimeout(None, sock_connect=SILENCE_SECONDS, sock_read=SILENCE_SECONDS)


class _Request(aiohttp.ClientRequest):
    """A request that escapes what a careless server has left bare in a redirect."""

    def __init__(self, method: str, url: URL, **options: Any) -> None:
        super().__init__(method, URL(_sendable(str(url)), encoded=True), **options)


def _sendable(text: str) -> str:
    """Only what cannot stand in a URL is escaped."""
    text = re.sub(r"%(?![0-9a-fA-F]{2})", "%25", text)
    return quote(text, safe="%/:?#[]@!$&'()*+,;=", errors="surrogateescape")
