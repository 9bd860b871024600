import chardet


def decode(data: bytes) -> str:
    """The text of a user's file, however their system saved it."""
    era = chardet.EncodingEra.MODERN_WEB
    found = chardet.detect(data, encoding_era=era, max_bytes=len(data) + 1, prefer_superset=True)
    return data.decode(found["encoding"] or "utf-8", errors="replace")
