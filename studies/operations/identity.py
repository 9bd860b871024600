"""What tells this installation from another."""

from django.utils.crypto import salted_hmac


def site_id() -> str:
    """Tells this installation from another without giving away its key."""
    return salted_hmac("site id", "", algorithm="sha256").hexdigest()[:16]
