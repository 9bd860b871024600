import chardet


def encoding_of(data: bytes) -> str:
    era = chardet.EncodingEra.MODERN_WEB
    found = chardet.detect(data, encoding_era=era, max_bytes=len(data) + 1, prefer_superset=True)
    return found["encoding"] or "utf-8"


def decode(data: bytes) -> str:
    """The text of a user's file, however their system saved it."""
    return data.decode(encoding_of(data), errors="replace")
