"""Seals a secret for one actor, since Ray sends a call's arguments in clear and may store them."""

from base64 import urlsafe_b64encode
from hashlib import sha256

from cryptography.fernet import Fernet
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

_KEY_BYTES = 32


class KeyPair:
    def __init__(self) -> None:
        self._private = X25519PrivateKey.generate()
        self.public = self._private.public_key().public_bytes_raw()

    def seal(self, secret: bytes, recipient: bytes) -> bytes:
        return self.public + self._cipher(recipient).encrypt(secret)

    def unseal(self, sealed: bytes) -> bytes:
        return self._cipher(sealed[:_KEY_BYTES]).decrypt(sealed[_KEY_BYTES:])

    def _cipher(self, other: bytes) -> Fernet:
        shared = self._private.exchange(X25519PublicKey.from_public_bytes(other))
        return Fernet(urlsafe_b64encode(sha256(shared).digest()))
