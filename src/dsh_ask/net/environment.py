"""What the user's environment says about reaching a server: the proxy to use and the authorities to trust."""

import os
import re
import sys
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import SplitResult

import pycurl

from dsh_ask.core.text import decode
from dsh_ask.net import NetworkError

_SYSTEM_DIRECTORY = "/etc/ssl/certs"
_SYSTEM_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/cert.pem",
)
_OTHER_CLIENTS_VARIABLES = ("CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
_WHOLE_CERTIFICATE = rb"-----BEGIN [A-Z ]*CERTIFICATE-----[^-]+-----END [A-Z ]+-----"


def proxy_variable(url: SplitResult) -> str | None:
    """The variable that names the proxy for `url`, if any does. libcurl applies `NO_PROXY` itself."""
    if is_this_machine(url.hostname or ""):
        return None
    names = (spell(f"{scope}_proxy") for scope in (url.scheme, "all") for spell in (str.lower, str.upper))
    return next((name for name in names if os.environ.get(name)), None)


def use_proxy(curl: pycurl.Curl, url: SplitResult) -> None:
    proxy = os.environ.get(proxy_variable(url) or "", "").strip()
    # Desktops export `socks://` for SOCKS5, which libcurl would take for SOCKS4.
    curl.setopt(pycurl.PROXY, os.fsencode(proxy.replace("socks://", "socks5h://", 1)))
    # Newer versions of libcurl take only commas between hosts.
    exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")
    curl.setopt(pycurl.NOPROXY, os.fsencode(",".join(exempt.replace(",", " ").split())))


def use_trust(curl: pycurl.Curl, *, thorough: bool = False) -> None:
    """Trust the system's authorities, and those in `SSL_CERT_FILE` and `SSL_CERT_DIR` as well.

    `thorough` adds what is slow to load and seldom needed: the system's bundle, and other clients' files.
    """
    authorities = [_read_authorities(name)] if (name := os.environ.get("SSL_CERT_FILE")) else []
    directories = [name] if (name := os.environ.get("SSL_CERT_DIR")) else []
    if thorough:
        for name in filter(None, map(os.environ.get, _OTHER_CLIENTS_VARIABLES)):
            with suppress(NetworkError):  # One that is stale or cut short is that client's concern.
                authorities += re.findall(_WHOLE_CERTIFICATE, _read_authorities(name))
    if _is_hashed(_SYSTEM_DIRECTORY):
        # One certificate is looked up there by name, where a bundle has all of its 150 parsed.
        directories.append(_SYSTEM_DIRECTORY)
        curl.unsetopt(pycurl.CAINFO)
    if thorough or (authorities and _SYSTEM_DIRECTORY not in directories):
        authorities += _system_authorities()
    if sys.platform != "linux":
        # Windows otherwise refuses a certificate whose revocation it cannot check, as behind some proxies.
        options = pycurl.SSLOPT_NATIVE_CA | pycurl.SSLOPT_REVOKE_BEST_EFFORT
        curl.setopt(pycurl.SSL_OPTIONS, options)
        curl.setopt(pycurl.PROXY_SSL_OPTIONS, options)
    if authorities:
        bundle = b"\n".join(authorities)
        curl.setopt(pycurl.CAINFO_BLOB, bundle)
        curl.setopt(pycurl.PROXY_CAINFO_BLOB, bundle)
    if directories and sys.platform != "win32":
        curl.setopt(pycurl.CAPATH, os.fsencode(":".join(directories)))
        curl.setopt(pycurl.PROXY_CAPATH, os.fsencode(":".join(directories)))


def _system_authorities() -> list[bytes]:
    """Given any authorities, libcurl no longer reads these itself."""
    if sys.platform == "win32":
        import ssl

        roots = ssl.create_default_context().get_ca_certs(binary_form=True)
        return [ssl.DER_cert_to_PEM_cert(root).encode() for root in roots]
    bundle = next(filter(os.path.exists, _SYSTEM_BUNDLES), None)
    return [Path(bundle).read_bytes()] if bundle else []


def _read_authorities(name: str) -> bytes:
    try:
        content = decode(Path(name).read_bytes())
    except OSError as error:
        raise NetworkError("bad_authorities", f"{name}: {error.strerror}") from None
    if content is None or "-----BEGIN" not in content.text:
        raise NetworkError("bad_authorities", name)
    return content.text.encode()


def _is_hashed(directory: str) -> bool:
    return os.path.isdir(directory) and any(name.endswith(".0") for name in os.listdir(directory))


def is_this_machine(host: str) -> bool:
    try:
        address = ip_address(host)
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified
