"""Whether participants who follow a study's link will reach it."""

from django.conf import settings

from studies import recruiting
from studies.errors import Refusal
from studies.lifecycle import visits
from studies.models import Study
from studies.participation import stimuli, tokens
from studies.recruiting.market import Market

REPLY_SECONDS = 10


def prove_reachable(study: Study) -> None:
    """Fetch the study's photos through the public address, as its page does. Only this site can read the token."""
    import httpx

    url = settings.PAIRLAB_PUBLIC_URL
    if not url or study.simulated or settings.PAIRLAB_TRUST_PUBLIC_URL:
        return
    token = visits.preview(study)["sitting"]["token"]
    ticket = tokens.read_ticket(token)
    for position in range(ticket.trials):
        if photos := [pair for pair in stimuli.serve(ticket, [position], practice=False) if not pair.shapes]:
            break
    else:
        raise Refusal("The study's photos cannot be read from the store. `pairlab doctor` says which are missing.")
    try:
        reply = httpx.post(
            f"{url}/t/photos", json={"token": token, "positions": [position]},
            timeout=REPLY_SECONDS, trust_env=url.startswith("https:"),
        )  # fmt: skip
    except httpx.HTTPError as error:
        raise Refusal(
            f"Nothing answers at {url} ({error}), so participants would find a dead link. Start the site and any "
            "tunnel. If only this machine cannot reach that address, set PAIRLAB_TRUST_PUBLIC_URL=1."
        ) from None
    if photos[0].left not in reply.content:
        raise Refusal(
            f"{url} answers, but not with this site's photos (HTTP {reply.status_code}). "
            "Check that the site is running, and that the address leads to its port."
        )


def require_posted_address(study: Study) -> None:
    """A posting keeps the link that it was given, and a quick tunnel's address changes at each start."""
    recruitment = recruiting.current(study)
    route = recruiting.route_of(recruitment)
    posted = recruitment.posted_url if route.needs_public_address else ""
    if posted and posted != settings.PAIRLAB_PUBLIC_URL:
        then = "which makes a new posting" if isinstance(route, Market) else f"and give {route.site} its new link"
        raise Refusal(
            f"The study was posted with the address {posted}, where this site no longer is. Start Pairlab with "
            f"that --public-url. Or pause the study and choose its route again, {then}."
        )
