"""TLS for a pool that listens beyond loopback, with no certificates to hand out.

The authority's key is derived from the token. A client that holds the token makes the same
authority, so it trusts only a pool that holds the token too.
"""

import ssl
from datetime import UTC, datetime
from functools import cache

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from cluster.wire.keys import derive_key

_AUTHORITY = x509.Name.from_rfc4514_string("CN=Topology authority")
_PEM = serialization.Encoding.PEM


def server_pem(token: str) -> bytes:
    """A new private key, and its certificate."""
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name.from_rfc4514_string("CN=Topology pool")
    private = key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return private + _certify(subject, key, _authority_key(token))


@cache
def client_context(token: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False  # The authority signs for one pool only, under whatever name.
    key = _authority_key(token)
    context.load_verify_locations(cadata=_certify(_AUTHORITY, key, key).decode())
    return context


def _authority_key(token: str) -> ec.EllipticCurvePrivateKey:
    # 31 bytes are always below the curve's order.
    return ec.derive_private_key(int.from_bytes(derive_key(token, "tls")[:31]), ec.SECP256R1())


def _certify(
    subject: x509.Name, key: ec.EllipticCurvePrivateKey, signer: ec.EllipticCurvePrivateKey
) -> bytes:
    forever = datetime(2000, 1, 1, tzinfo=UTC), datetime(9999, 1, 1, tzinfo=UTC)
    builder = x509.CertificateBuilder(
        _AUTHORITY, subject, key.public_key(), x509.random_serial_number(), *forever
    )
    constraints = x509.BasicConstraints(ca=subject == _AUTHORITY, path_length=None)
    return builder.add_extension(constraints, critical=True).sign(signer, hashes.SHA256()).public_bytes(_PEM)
