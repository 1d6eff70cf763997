"""Requests to the Hugging Face hub, or to the mirror that HF_ENDPOINT names.

`huggingface_hub` supplies the login. Its downloader is not used, because it starts again from the first
byte in each new process, and Bolt is 6 GB.
"""

import email.utils
import io
import logging
import os
import re
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any, BinaryIO
from urllib.parse import quote

import httpx2

from boltvoice.errors import InputError, ModelUnavailableError

logger = logging.getLogger(__name__)

_BACKOFF_SECONDS = (1, 2, 4, 8, 8)
_LONGEST_WAIT_SECONDS = 310  # The hub counts requests over five minutes.
_PASSING_STATUSES = {408, 429, 500, 502, 503, 504}
_CONNECT_SECONDS = 5
_READ_SECONDS = 30
_MAX_REDIRECTS = 5
_RANGE_BYTES = 2**23


class HubError(ModelUnavailableError):
    """`status` is that of the hub's answer, or 0 if there was none."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class HubUnreachableError(HubError):
    """The hub gave no answer, or a broken one. It has not said that the file is refused or absent."""


class HubFaultError(HubUnreachableError):
    """The hub is there, but kept failing or limiting us. That is no reason to use another model."""


class HubRefusedError(HubError):
    """The hub has said that the file is absent, or not for this user. Asking again will not help."""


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
        response = _send(client, client.build_request("HEAD", _url(file)))
        # A large file is described by the redirect to its storage. One within the hub says nothing yet.
        for _ in range(_MAX_REDIRECTS):
            if response.next_request is None or "x-linked-size" in response.headers:
                break
            response = _send(client, response.next_request)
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
        closing(_get(client, _url(file), headers, stream=True)) as response,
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
        response = _get(client, f"{_endpoint()}/api/models/{repo}", {})
    _check(response, repo, "the list of files")
    try:
        return [str(sibling["rfilename"]) for sibling in response.json()["siblings"]]
    except (ValueError, KeyError, TypeError) as error:
        raise HubUnreachableError(f"The hub's list of the files in {repo} cannot be read.") from error


@contextmanager
def _client(repo: str) -> Iterator[httpx2.Client]:
    if _is_on("HF_HUB_OFFLINE"):
        raise HubUnreachableError(
            f"{repo} is not on this machine, and HF_HUB_OFFLINE is set. Unset it to download the model."
        )
    from huggingface_hub import get_token

    # Without compression, sizes and ranges count the file's own bytes.
    headers = {"User-Agent": "boltvoice", "Accept-Encoding": "identity"}
    if not _is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN") and (token := get_token()):
        headers["Authorization"] = f"Bearer {token}"
    patience = os.environ.get("HF_HUB_DOWNLOAD_TIMEOUT", "")
    timeout = httpx2.Timeout(
        int(patience) if patience.isdecimal() else _READ_SECONDS, connect=_CONNECT_SECONDS
    )
    try:
        client = httpx2.Client(headers=headers, timeout=timeout)
    except (ValueError, OSError, httpx2.InvalidURL) as error:  # The message may hold the proxy's password.
        raise HubUnreachableError(
            f"{repo} is not on this machine, and the network settings cannot be used. HTTPS_PROXY and "
            "ALL_PROXY must start with http://, https:// or socks5://, and SSL_CERT_FILE must be a PEM file."
        ) from error
    try:
        with client:
            yield client
    except (httpx2.ReadError, httpx2.ReadTimeout, httpx2.RemoteProtocolError) as error:
        raise HubFaultError(f"The hub broke off while serving {repo}. Try again later.") from error
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        reason = str(error) or type(error).__name__
        raise HubUnreachableError(
            f"{repo} is not on this machine, and the hub cannot be reached ({reason}). "
            "Connect to the network and try again."
        ) from error


def _get(
    client: httpx2.Client, url: str, headers: dict[str, str], *, stream: bool = False
) -> httpx2.Response:
    return _send(
        client, client.build_request("GET", url, headers=headers), stream=stream, follow_redirects=True
    )


def _send(client: httpx2.Client, request: httpx2.Request, **options: Any) -> httpx2.Response:
    """Send `request`, and again after each passing fault: when the hub says, or with backoff."""
    for pause in _BACKOFF_SECONDS:
        try:
            response = client.send(request, **options)
        except (httpx2.ReadError, httpx2.RemoteProtocolError):
            fault, seconds = "dropped the connection", float(pause)
        else:
            seconds = max(_asked_wait(response.headers), pause)
            if response.status_code not in _PASSING_STATUSES or seconds > _LONGEST_WAIT_SECONDS:
                return response
            response.close()
            fault = f"answered {response.status_code}"
        logger.info("The hub %s. Trying again in %.0f s.", fault, seconds)
        time.sleep(seconds)
    return client.send(request, **options)


def _asked_wait(headers: httpx2.Headers) -> float:
    """Return the seconds that `Retry-After` asks for, or else the hub's `RateLimit` once it is used up."""
    asked = headers.get("retry-after", "").strip()
    if asked.isdecimal():
        return float(asked)
    if date := email.utils.parsedate_tz(asked):
        return email.utils.mktime_tz(date) - time.time()
    reset = re.search(r"\br=0; ?t=(\d+)", headers.get("ratelimit", ""))
    return float(reset[1]) if reset else 0


def _is_on(variable: str) -> bool:
    return os.environ.get(variable, "").upper() in ("1", "ON", "YES", "TRUE")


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
    if status in _PASSING_STATUSES or response.is_server_error:
        wait = _asked_wait(response.headers)
        when = f"in {wait:.0f} s" if wait > 0 else "later"
        raise HubFaultError(f"The hub failed to serve {repo} ({status}). Try again {when}.", status)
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
