"""A server's address, and the one key that may be sent to it."""

import ipaddress
import logging
import os
from dataclasses import dataclass, field

import httpx2

from boltvoice.errors import InputError

logger = logging.getLogger(__name__)

KEY_VARIABLE = "BOLTVOICE_REMOTE_API_KEY"
NVIDIA_HOST, OPENAI_HOST = "integrate.api.nvidia.com", "api.openai.com"

_OWN_VARIABLES = {NVIDIA_HOST: "NVIDIA_API_KEY", OPENAI_HOST: "OPENAI_API_KEY"}


@dataclass(frozen=True, slots=True)
class Address:
    url: httpx2.URL
    """The folder that holds `chat/completions`, with no slash at its end."""
    key_variable: str | None = None
    """Where the key is, or should be."""
    key: str | None = field(default=None, repr=False)

    def __str__(self) -> str:
        return str(self.url.copy_with(query=None))

    @property
    def on_this_machine(self) -> bool:
        ip = _ip(self.url.host)
        return ip.is_loopback or ip.is_unspecified if ip else self.url.host == "localhost"

    @property
    def nearby(self) -> bool:
        """On this machine or a private network, where a request is unlikely to cost money."""
        host = self.url.host
        ip = _ip(host)
        return not ip.is_global if ip else "." not in host or host.endswith((".local", ".lan", ".internal"))


def address_of(base_url: str, key_variable: str | None) -> Address:
    """Read a URL as people write it. A vendor's own variable is used only for that vendor, over HTTPS."""
    text = base_url.strip()
    try:
        url = httpx2.URL(text if "://" in text else f"http://{text}")
    except httpx2.InvalidURL:
        url = httpx2.URL()
    if url.scheme not in ("http", "https") or not url.host or not 0 < (url.port or 1) < 2**16:
        raise InputError("The base URL is not an HTTP address. Give one such as http://localhost:11434/v1.")
    if url.userinfo:
        raise InputError(f"The base URL holds a password. Put a key in {key_variable or 'the environment'}.")
    path = url.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
    own = _OWN_VARIABLES.get(url.host) if url.scheme == "https" else None
    if own and key_variable in (None, KEY_VARIABLE):
        key_variable = own
    key = os.environ.get(key_variable, "").strip() if key_variable else ""
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{key_variable} holds characters that no key has. Copy the key again.")
    address = Address(url.copy_with(path=path, fragment=None), key_variable, key or None)
    if key and url.scheme == "http" and not address.nearby:
        logger.warning("The key in %s goes to %s unencrypted. Use https.", key_variable, url.host)
    return address


def _ip(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
