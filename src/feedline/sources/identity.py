"""What is recorded of a file, so that it is recognised later."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FileIdentity:
    """Where a file lay and what it held. `dataclasses.asdict` gives it as JSON.

    `File.identify` makes one. A file is the same if its path and version are, or its digest is.
    """

    # The real path, a URL without its secrets, or the name of a stream.
    path: str
    # The file's name within a zip archive.
    member: str | None = None
    # Text that changes whenever the file at this path does. It is None for a stream, for a server
    # that tells no version, and for a file so new that its times could still hide a write.
    version: str | None = None
    # The count of the content's bytes and the hash of all of them, if the file was hashed.
    size: int | None = None
    digest: str | None = None
