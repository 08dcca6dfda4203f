"""The secrets that this process has seen, so that they can be kept out of all it says."""

_known: tuple[str, ...] = ()


def remember(secret: str) -> None:
    global _known
    if secret and secret not in _known:
        # Longest first, or a secret that contains another would be left half shown.
        _known = tuple(sorted((*_known, secret), key=len, reverse=True))


def redact(text: str, shortest: int = 1) -> str:
    for secret in _known:
        if len(secret) >= shortest:
            text = text.replace(secret, "***")
    return text
