import time
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser
from django.db.models import Q

from pairlab.launcher import Site
from studies import recruiting
from studies.config import study_file
from studies.lifecycle import launch, pilot, stopping
from studies.lifecycle.prepare import prepare
from studies.lifecycle.primary import primary_contrast
from studies.lifecycle.recruit import sync
from studies.lifecycle.run_folders import REPORT_NAMES, one_run_at_a_time
from studies.lifecycle.runs import pilot_for, study_for
from studies.management import requests
from studies.management.confirm import confirm_launch
from studies.management.running import POLL_SECONDS, SiteCommand
from studies.models import Pair, Payment, Study
from studies.outputs import require_free
from studies.participation.progress import progress
from studies.phrases import counted
from studies.recruiting import lists
from studies.recruiting.links import Invitations, OpenLink
from studies.rehearsal.rehearse import rehearse
from studies.scoring import control as scoring
from studies.scoring import crops


class Command(SiteCommand):
    help = "Import, pair, score, collect and report. Run it again to resume."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="STUDY.toml")
        parser.add_argument("--out", type=Path, required=True, metavar="DIR")
        mode = parser.add_mutually_exclusive_group()
        mode.add_argument("--rehearse", action="store_true", help="use simulated participants, and spend nothing")
        mode.add_argument("--pilot", type=int, metavar="BLOCKS", help="pilot a few blocks on real participants")
        parser.add_argument("--confirm", metavar="TOTAL", help="agree to the quoted cost without being asked")
        requests.add_arguments(parser)
        super().add_arguments(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        path, out = options["file"], options["out"]
        file = study_file.load(path)
        require_free(out, REPORT_NAMES)  # Now, rather than when the answers have been paid for.
        with one_run_at_a_time(path, out, simulated=options["rehearse"]), self.site(options) as site:
            with self.bar("Importing photos") as show:
                study = study_for(file, path.parent, out, simulated=options["rehearse"], progress=show, say=self.say)
            left_out = study.dataset.left_out.values_list("row", "reason")
            self.explain_reading(study.dataset.summary["notes"], list(left_out))
            if options["pilot"] is not None:
                study = pilot_for(study, options["pilot"])
            self.get_ready(study, options)
            if study.simulated:
                with self.bar("Simulated sittings") as show:
                    rehearse(study, show)
                return self.conclude(study, out)
            self.collect(study, options["confirm"])
            self.watch(study, site)
            sync(study)  # The close may not yet have read who holds a place.
            more_to_come = stopping.still_at_work(study)
            self.conclude(study, out)
            if more_to_come or stopping.still_at_work(study):
                self.wait_for_the_last(study)
                self.conclude(study, out)
            self.say_what_remains(study)

    def say_what_remains(self, study: Study) -> None:
        route = recruiting.route_of(recruiting.current(study))
        if route.site and isinstance(route, OpenLink):
            self.say(f"If the study is still open on {route.site}, stop it there.")
        owed_by_hand = Q(state=Payment.State.OWED, recruitment__endpoint="", amount__gt=0)
        if count := lists.payments_of(study).filter(owed_by_hand | Q(state__in=Payment.NEEDING_A_DECISION)).count():
            self.say(f"You have {counted(count, 'payment')} to make or decide: see `pairlab pay {study.pk} ledger`.")
        self.say("People can withdraw only while the site is up. `pairlab serve` keeps it up for them.")

    def conclude(self, study: Study, out: Path) -> None:
        if study.pilot_blocks:
            self.propose(study)
        else:
            self.report(study, out)

    def wait_for_the_last(self, study: Study) -> None:
        self.say(
            "Some people are still at work. The site stays up for them, and the results are then written again. "
            f"Anyone who has left is waited for until their place ends, or for {study.lease_minutes} idle minutes."
        )
        while stopping.still_at_work(study):
            time.sleep(4 * POLL_SECONDS)
        sync(study)  # So that they are confirmed and paid.

    def get_ready(self, study: Study, options: dict[str, Any]) -> None:
        crops.require_possible(study)
        if crops.hides_part(study):  # The pairs wait for these pictures, which would otherwise look like a hang.
            crops.request_all(study)
            self.wait_for("Finding faces", lambda: crops.status_of_all(study))
        prepare(study)
        self.say(f"Built {study.pairs.filter(kind=Pair.Kind.SCORED).count():,} pairs.")
        if not study.pilot_blocks:
            scoring.start(study)
            primary_contrast(study)  # Refuses one that this study could never give.
            requests.confirm_requests(study, options)
        crops.request_all(study)
        if not crops.status_of_all(study).finished:
            self.wait_for("Making pictures", lambda: crops.status_of_all(study))

    def propose(self, study: Study) -> None:
        proposal = pilot.propose(study)
        self.say("\n".join(proposal.sentences()) if proposal else "Nobody finished the pilot attentively.")
        if note := pilot.motion_check_note(study):
            self.say(note)
        self.say("To take this up, set minutes and reward under [recruiting], and too_fast_ms under [quality].")

    def collect(self, study: Study, confirmed_total: str | None) -> None:
        for piloted in [study] if study.pilot_blocks else study.pilots.exclude(launched_at=None):
            self.say(pilot.barring(recruiting.current(piloted), recruiting.current(study)))
        if launch.awaits_launch(study):
            if recruiting.current(study).reward and not study.pilot_blocks:
                # Only scoring shows that a model can be had, and money must not be spent before that is known.
                self.wait_for("Scoring photos", lambda: scoring.status(study))
            confirm_launch(study, confirmed_total)
        if study.state != Study.State.CLOSED:
            route = recruiting.route_of(recruiting.current(study))
            if isinstance(route, Invitations):
                self.say(f"Make its invitations with `pairlab recruit {study.pk} invite --count N`.")
            elif isinstance(route, OpenLink):
                self.show_link("Link", route.entry_url())
            self.say("Waiting for answers. Ctrl-C stops the site; run the same command to carry on.")

    def watch(self, study: Study, site: Site) -> None:
        """Follow a study until it closes, and say whatever holds it up."""
        said: list[str] = []
        with self.bar("Sittings") as show:
            while study.state != Study.State.CLOSED:
                self.mind_postings(site, only=study)
                time.sleep(4 * POLL_SECONDS)
                study.refresh_from_db()
                counts = progress(study)
                show(counts.won, counts.seats)
                notices = recruiting.troubles(study)
                if study.state == Study.State.PAUSED and stopping.STOPPED not in notices:
                    notices.append(f"The study is paused. To recruit, run `pairlab recruit {study.pk} resume`.")
                if notices != said:
                    self.say("\n".join(notices) or "Nothing is holding the study up any more.")
                    said = notices
