"""Passwords and tokens. Only their hashes are ever stored."""

import hashlib
import hmac
import secrets
import unicodedata

from tiendas.model.errors import BadInput

MIN_PASSWORD_CHARS = 10
MAX_PASSWORD_CHARS = 256
SCRYPT_COST = 2**15, 8, 3  # n, r and p: 32 MiB for each guess
_MAX_SCRYPT_BYTES = 2**28
_READABLE = "abcdefghjkmnpqrstvwxyz23456789"


def new_password() -> str:
    return "-".join("".join(secrets.choice(_READABLE) for _ in range(5)) for _ in range(4))


def hash_password(password: str) -> str:
    if not MIN_PASSWORD_CHARS <= len(password) <= MAX_PASSWORD_CHARS:
        raise BadInput(f"a password has {MIN_PASSWORD_CHARS} to {MAX_PASSWORD_CHARS} characters")
    salt = secrets.token_bytes(16)
    digest = _scrypt(password, salt, *SCRYPT_COST)
    return "$".join(["scrypt", *map(str, SCRYPT_COST), salt.hex(), digest.hex()])


def password_matches(password: str, stored: str) -> bool:
    try:
        _, n, r, p, salt, digest = stored.split("$")
        tried = _scrypt(password, bytes.fromhex(salt), int(n), int(r), int(p))
        return hmac.compare_digest(tried, bytes.fromhex(digest))
    except ValueError:
        # No such user, or no password. Take as long, so that the time gives no name away.
        _scrypt(password, b"", *SCRYPT_COST)
        return False


def new_token() -> str:
    return f"tnd_{secrets.token_urlsafe(32)}"


def hash_token(token: str) -> str:
    """A token is too random to guess, so a fast hash will do."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def _scrypt(password: str, salt: bytes, n: int, r: int, p: int) -> bytes:
    typed = unicodedata.normalize("NFKC", password).encode(errors="replace")
    return hashlib.scrypt(typed, salt=salt, n=n, r=r, p=p, maxmem=_MAX_SCRYPT_BYTES, dklen=32)
