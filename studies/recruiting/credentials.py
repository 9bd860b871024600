"""Where a study's marketplace calls go, and with which credentials."""

from dataclasses import dataclass, field, replace

from studies.errors import Refusal
from studies.models import Recruitment
from studies.models.sealing import unseal
from studies.recruiting.route import is_loopback


@dataclass(frozen=True)
class Access:
    endpoint: str
    project: str
    key_id: str = field(repr=False)
    secret: str = field(repr=False)

    def scrub(self, text: str) -> str:
        """Services sometimes quote a credential back in an error."""
        for credential in filter(None, (self.secret, self.key_id)):
            text = text.replace(credential, "[hidden]")
        return text


SIMULATED = Access("", "rehearsal", "SIMULATEDKEY", "simulated-secret")


def access_of(recruitment: Recruitment) -> Access:
    """Every marketplace call starts here, so a simulated study gets neither a credential nor a real host."""
    if recruitment.study.simulated:
        if not is_loopback(recruitment.endpoint):
            raise Refusal("A simulated study recruits only from a stand-in on this machine.")
        return replace(SIMULATED, endpoint=recruitment.endpoint)
    account = recruitment.account
    if not account:
        raise Refusal(f"This study has no {recruitment} account. Choose one in its recruiting set-up.")
    key_id, secret = unseal(account.sealed, f"“{account.name}”")
    return Access(account.endpoint, account.project, key_id, secret)
