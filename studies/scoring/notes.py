LISTED = 20


def listing(title: str, items: list[str]) -> str:
    return f"{title} ({len(items):,}): {', '.join(items[:LISTED])}{', …' if len(items) > LISTED else '.'}"
