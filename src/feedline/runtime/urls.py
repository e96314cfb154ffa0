"""What counts as a URL, and what may be shown of one."""

import re

# A user, and a password with a slash in it. After the colon, digits would be a port.
PASSWORD_WITH_SLASH = r"(?<=://)[^/\s:@]*:(?![0-9]+/|:)[^/\s@]*/[^\s@]*@"
SECRETS = re.compile(rf"{PASSWORD_WITH_SLASH}([^/\s]*@)?|(?<=://)[^/\s]*@|\?[^\s'\"]*")


def is_url(text: str) -> bool:
    return re.match(r"([a-zA-Z][a-zA-Z0-9+.-]+::)*[a-zA-Z][a-zA-Z0-9+.-]+://", text) is not None


def without_secrets(place: str) -> str:
    """A path as it is, or a URL without its password and query, for messages and manifests.

    >>> without_secrets("https://ann:pass@example.org/day_0?signature=1234")
    'https://example.org/day_0'
    """
    return SECRETS.sub("", place) if "://" in place else place


def is_web(url: str) -> bool:
    return url.lower().startswith(("http://", "https://"))
