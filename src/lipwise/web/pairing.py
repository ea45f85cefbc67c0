"""Serving a tablet: this machine's addresses, a certificate for them, and the token that pairs."""

import secrets
import socket
import ssl
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache
from ipaddress import ip_address
from pathlib import Path

import ifaddr

from lipwise.storage import replacing

COOKIE = "__Host-lipwise"

_VALID = timedelta(days=800)  # Apple's devices refuse a certificate that lasts over 825
_VIRTUAL = ("docker", "br-", "veth", "virbr", "vbox", "vmnet", "tun", "utun")


@cache
def own_names() -> tuple[str, ...]:
    name = socket.gethostname().lower().removesuffix(".local")
    return (name, f"{name}.local") if name.isascii() else ()


def own_addresses() -> list[str]:
    """The likeliest to be the room's network first; loopback if there is no other."""
    found = [
        (adapter.nice_name.lower().startswith(_VIRTUAL), not ip.ip.startswith("192.168."), ip.ip)
        for adapter in ifaddr.get_adapters()
        for ip in adapter.ips
        if isinstance(ip.ip, str) and not ip.ip.startswith(("127.", "169.254."))
    ]
    return [address for *_, address in sorted(found)] or ["127.0.0.1"]


class Pairing:
    """The token and the certificate are kept, so that a tablet stays paired from day to day."""

    def __init__(self, folder: Path, port: int) -> None:
        self._port, self._token_file = port, folder / "token"
        self.certificate, self.token = folder / "certificate.pem", ""
        with suppress(OSError, ValueError):
            self.token = self._token_file.read_text("ascii")
        if len(self.token) < 32:
            self.renew()
        if not self._certificate_serves():
            _write_secret(self.certificate, _certificate())

    @property
    def links(self) -> tuple[str, ...]:
        """A browser keeps what follows the # out of requests, and so out of logs."""
        return tuple(f"https://{at}:{self._port}/#token={self.token}" for at in own_addresses())

    def accepts(self, token: str) -> bool:
        return secrets.compare_digest(token.encode(), self.token.encode())

    def renew(self) -> None:
        """Unpair every device."""
        token = secrets.token_urlsafe(24)
        _write_secret(self._token_file, token.encode())
        self.token = token

    def _certificate_serves(self) -> bool:
        from cryptography import x509

        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(self.certificate)
            held = x509.load_pem_x509_certificate(self.certificate.read_bytes())
        except (OSError, ValueError):
            return False
        names = held.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        covered = ip_address(own_addresses()[0]) in names.get_values_for_type(x509.IPAddress)
        return covered and held.not_valid_after_utc > datetime.now(UTC) + timedelta(days=30)


def _write_secret(path: Path, content: bytes) -> None:
    with replacing(path, mode=0o600) as file:
        file.write(content)


def _certificate() -> bytes:
    """A self-signed one and its key, which can vouch for no other site."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "lipwise")])
    names: list[x509.GeneralName] = [x509.DNSName(each) for each in ("localhost", *own_names())]
    names += [x509.IPAddress(ip_address(each)) for each in {"127.0.0.1", *own_addresses()}]
    certificate = (
        x509.CertificateBuilder(
            name,
            name,
            key.public_key(),
            x509.random_serial_number(),
            now - timedelta(1),
            now + _VALID,
        )
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(
            x509.ExtendedKeyUsage([x509.oid.ExtendedKeyUsageOID.SERVER_AUTH]), critical=False
        )
        .sign(key, hashes.SHA256())
    )
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    return certificate.public_bytes(pem) + key.private_bytes(
        pem, form, serialization.NoEncryption()
    )
