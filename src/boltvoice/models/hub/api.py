"""Requests to the Hugging Face hub, or to the mirror that HF_ENDPOINT names.

`huggingface_hub` supplies the login. Its downloader is not used, because it starts again from the first
byte in each new process, and Bolt is 6 GB.
"""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, BinaryIO
from urllib.parse import quote

import httpx2

from boltvoice.errors import InputError, ModelUnavailableError

_CONNECT_SECONDS = 5
_READ_SECONDS = 30
_MAX_REDIRECTS = 5
_RANGE_BYTES = 2**23


class HubUnreachableError(ModelUnavailableError):
    """The hub gave no answer, or a broken one. It has not said that the file is refused or absent."""


class HubRefusedError(ModelUnavailableError):
    """The hub has said that the file is absent, or not for this user. Asking again will not help."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True, slots=True)
class HubFile:
    """A file in a repository. Where its size and hash are known, a copy must match them."""

    repo: str
    filename: str
    revision: str | None = None
    size: int | None = None
    sha256: str | None = None

    def __post_init__(self) -> None:
        check_repo(self.repo)
        # These become paths in the cache, and must not lead out of it.
        for name in (self.filename, self.revision or "main"):
            if re.search(r"[\\:\x00-\x1f]", name) or {"", ".", ".."} & set(name.split("/")):
                raise InputError(f"{name!r} cannot be the name of a file or revision in {self.repo}.")


@dataclass(frozen=True, slots=True)
class FileInfo:
    """What the hub says about a file. `etag` changes whenever the content does."""

    size: int | None
    etag: str

    @property
    def sha256(self) -> str | None:
        return self.etag if re.fullmatch(r"[0-9a-f]{64}", self.etag) else None


def check_repo(repo: str) -> None:
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", repo, re.ASCII):
        raise InputError(f"{repo!r} is not the name of a repository. Write it as owner/repo.")


def describe(file: HubFile) -> FileInfo:
    """Ask about a file without downloading it."""
    with _client(file.repo) as client:
        response = client.head(_url(file))
        # A large file is described by the redirect to its storage. One within the hub says nothing yet.
        for _ in range(_MAX_REDIRECTS):
            if response.next_request is None or "x-linked-size" in response.headers:
                break
            response = client.send(response.next_request)
    _check(response, file.repo, file.filename)
    headers = response.headers
    if headers.get("content-type", "").startswith("text/html") and "etag" not in headers:
        raise HubUnreachableError(f"A web page came in place of {file.repo}. Sign in to this network first.")
    size = headers.get("x-linked-size") or headers.get("content-length", "")
    etag = headers.get("x-linked-etag") or headers.get("etag", "")
    return FileInfo(int(size) if size.isdecimal() else None, etag.removeprefix("W/").strip('"'))


@contextmanager
def stream(file: HubFile, start: int, stop: int | None = None) -> Iterator[tuple[int, Iterator[bytes]]]:
    """Yield a file's bytes, after the offset where they begin: `start`, or 0 if the server cannot skip."""
    headers = {"Range": f"bytes={start}-{stop - 1 if stop else ''}"} if start or stop else {}
    with (
        _client(file.repo) as client,
        client.stream("GET", _url(file), headers=headers, follow_redirects=True) as response,
    ):
        _check(response, file.repo, file.filename)
        yield (start if response.status_code == httpx2.codes.PARTIAL_CONTENT else 0), response.iter_bytes()


def open_file(file: HubFile) -> BinaryIO:
    """Return a seekable stream that asks the hub only for the parts that are read."""
    size = describe(file).size
    if size is None:
        raise HubUnreachableError(f"The hub does not give the size of {file.filename}. Download it first.")
    return io.BufferedReader(_Ranges(file, size), _RANGE_BYTES)


class _Ranges(io.RawIOBase):
    def __init__(self, file: HubFile, size: int) -> None:
        self.name = file.filename
        self._file, self._size, self._position = file, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any, /) -> int:
        first, stop = self._position, min(self._position + len(buffer), self._size)
        if first >= stop:
            return 0
        with stream(self._file, first, stop) as (offset, chunks):
            for chunk in chunks:  # A server that ignores ranges starts at 0, and would send gigabytes.
                wanted = chunk[max(first - offset, 0) : stop - offset]
                buffer[self._position - first : self._position - first + len(wanted)] = wanted
                self._position += len(wanted)
                if (offset := offset + len(chunk)) >= stop:
                    break
        return self._position - first


def list_files(repo: str) -> list[str]:
    check_repo(repo)
    with _client(repo) as client:
        response = client.get(f"{_endpoint()}/api/models/{repo}", follow_redirects=True)
    _check(response, repo, "the list of files")
    try:
        return [str(sibling["rfilename"]) for sibling in response.json()["siblings"]]
    except (ValueError, KeyError, TypeError) as error:
        raise HubUnreachableError(f"The hub's list of the files in {repo} cannot be read.") from error


@contextmanager
def _client(repo: str) -> Iterator[httpx2.Client]:
    if os.environ.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE"):
        raise HubUnreachableError(
            f"{repo} is not on this machine, and HF_HUB_OFFLINE is set. Unset it to download the model."
        )
    from huggingface_hub import get_token

    # Without compression, sizes and ranges count the file's own bytes.
    headers = {"User-Agent": "boltvoice", "Accept-Encoding": "identity"}
    if token := get_token():
        headers["Authorization"] = f"Bearer {token}"
    patience = os.environ.get("HF_HUB_DOWNLOAD_TIMEOUT", "")
    timeout = httpx2.Timeout(
        int(patience) if patience.isdecimal() else _READ_SECONDS, connect=_CONNECT_SECONDS
    )
    try:
        with httpx2.Client(headers=headers, timeout=timeout) as client:
            yield client
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        reason = str(error) or type(error).__name__
        raise HubUnreachableError(
            f"{repo} is not on this machine, and the hub cannot be reached ({reason}). "
            "Connect to the network and try again."
        ) from error


def _check(response: httpx2.Response, repo: str, what: str) -> None:
    status = response.status_code
    if status in (httpx2.codes.UNAUTHORIZED, httpx2.codes.FORBIDDEN):
        raise HubRefusedError(
            f"The hub refused {repo} ({status}). "
            "Check its name, or set HF_TOKEN to a token that may read it.",
            status,
        )
    if status == httpx2.codes.NOT_FOUND:
        raise HubRefusedError(f"The hub does not have {what} in {repo} (404). Check the name.", status)
    if response.is_error:
        raise HubUnreachableError(f"The hub failed to serve {repo} ({status}). Try again later.")


def _endpoint() -> str:
    from huggingface_hub import constants

    # Not `constants.ENDPOINT`, which is whatever the variable held when that module was first imported.
    return (os.environ.get("HF_ENDPOINT") or constants.HUGGINGFACE_CO_URL_HOME).rstrip("/")


def _url(file: HubFile) -> str:
    return (
        f"{_endpoint()}/{file.repo}/resolve/{quote(file.revision or 'main', safe='')}/{quote(file.filename)}"
    )
