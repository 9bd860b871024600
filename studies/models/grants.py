"""What reaches beyond any one team, and so is for the site's operator to grant. Superusers have it all."""

from enum import Enum
from typing import Any

from studies.errors import Refusal


class Grant(Enum):
    """Each is one of Django's permissions, and what it lets someone do."""

    TEAMS = "studies.add_team", "start a team"
    LOGINS = "auth.add_user", "make a login"
    ADDRESSES = "studies.choose_endpoint", "point an account at another address"

    def __init__(self, permission: str, allows: str) -> None:
        self.permission, self.allows = permission, allows

    @property
    def refusal(self) -> str:
        return f"Only the site's operator can let you {self.allows}, with `pairlab grant`."


def may(user: Any, grant: Grant) -> bool:
    """With no user it is the command line, which is the operator's."""
    return user is None or user.has_perm(grant.permission)


def require(user: Any, grant: Grant) -> None:
    if not may(user, grant):
        raise Refusal(grant.refusal)
