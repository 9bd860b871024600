from pathlib import Path

from django.core.management.base import CommandParser

from studies import recruiting
from studies.config import study_file
from studies.errors import Refusal
from studies.lifecycle import amend, launch, recruit
from studies.lifecycle.reconcile import reconcile
from studies.management.confirm import confirm, confirm_launch, show_quote
from studies.management.money import StudyCommand
from studies.models import Payment
from studies.recruiting import identity, lists
from studies.recruiting.budget import spending_of
from studies.recruiting.links import Invitations, OpenLink
from studies.recruiting.routes import launched_routes


class Command(StudyCommand):
    help = "Launch, pause and close a study, and choose where its participants come from."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        self.action("status", "sync with the marketplace, then show the route and the spending")
        self.action("route", "take the route from a study file's [recruiting]").add_argument("file", type=Path)
        self.action("quote", "show what a launch would cost")
        launching = self.action("launch", "confirm the cost and start recruiting")
        self.action("pause", "halt recruiting; people at work may finish")
        self.action("resume", "recruit again")
        self.action("close", "halt recruiting for good")
        adding = self.action("add-places", "post extra places, within the budget")
        adding.add_argument("count", type=int)
        inviting = self.action("invite", "make any new invitations, then print them all as CSV")
        inviting.add_argument("labels", nargs="*", metavar="LABEL", help="a name or number for each person")
        inviting.add_argument("--count", type=int, default=0, help="this many more, with no label")
        checking = self.action("reconcile", "check the participants' ids against the platform's own export")
        checking.add_argument("file", type=Path)
        checking.add_argument("--column", default="", help="the column of ids, if Pairlab does not find it")
        checking.add_argument("--route", type=int, help="an earlier route on another platform, by its number")
        checking.add_argument("--even-if-none", action="store_true", help="go ahead although it lists nobody who came")
        for spending in (launching, adding):
            spending.add_argument("--confirm", metavar="TOTAL", help="agree to the cost without being asked")

    def status(self) -> None:
        recruit.sync(self.study)
        self.study.refresh_from_db()
        self.stdout.write(f"Study {self.study.pk}, {self.study}, is {self.study.state}.")
        for recruitment in self.study.recruitments.order_by("pk"):
            self.stdout.write(
                f"Earlier route {recruitment.pk}: {recruitment}" if recruitment.retired else f"Route: {recruitment}"
            )
            route = recruiting.route_of(recruitment)
            if isinstance(route, OpenLink) and not isinstance(route, Invitations) and not recruitment.retired:
                self.stdout.write(f"  Link: {route.entry_url()}")
            if recruitment.confirmed_at and recruitment.budget:
                figures = vars(spending_of(recruitment))
                for name in ("budget", "committed", "owed", "sent", "confirmed", "unknown"):
                    self.stdout.write(f"  {name:<10}{recruitment.money(figures[name]):>18}")
            if waiting := recruitment.payments.filter(state__in=Payment.NEEDING_A_DECISION).count():
                self.stdout.write(f"  Payments that need you: {waiting}. See `pairlab pay {self.study.pk} ledger`.")
            if isinstance(route, OpenLink) and (unchecked := identity.unchecked(recruitment).count()):
                command = f"pairlab recruit {self.study.pk} reconcile FILE"
                command += f" --route {recruitment.pk}" if recruitment.retired else ""
                self.stdout.write(f"  Sittings not yet checked against an export: {unchecked}. See `{command}`.")
        for trouble in recruiting.troubles(self.study):
            self.stdout.write(trouble)

    def route(self) -> None:
        if self.study.launched:
            raise Refusal(
                f"After launch this is an amendment: `pairlab amend {self.study.pk} route FILE --reason WHY`."
            )
        table = study_file.load(self.options["file"]).recruiting
        amend.change_route(self.study, lambda: recruiting.configure(self.study, table), reason="")
        self.status()

    def quote(self) -> None:
        show_quote(self.study, launch.quote(self.study))

    def launch(self) -> None:
        confirm_launch(self.study, self.options["confirm"])
        self.status()

    def pause(self) -> None:
        launch.pause(self.study)
        self.status()

    def resume(self) -> None:
        launch.resume(self.study)
        self.status()

    def close(self) -> None:
        launch.close(self.study)
        self.status()

    def add_places(self) -> None:
        count = self.options["count"]
        confirm(count * self.recruitment.place_cost, self.recruitment.currency, self.options["confirm"])
        launch.add_places(self.study, count)
        self.status()

    def reconcile(self) -> None:
        routes = [one for one in launched_routes(self.study) if self.options["route"] in (None, one.pk)]
        if not routes:
            raise Refusal(f"The study has not launched on such a route. See `pairlab recruit {self.study.pk} status`.")
        recruitment = next((one for one in routes if recruiting.route_of(one).has_export), routes[0])
        given = {name: self.options[name] for name in ("column", "even_if_none")}
        self.stdout.write(reconcile(recruitment, self.options["file"], **given))

    def invite(self) -> None:
        if self.options["labels"] or self.options["count"]:
            lists.invite(self.recruitment, self.options["labels"], self.options["count"])
        self.write_table(lists.invitation_table(self.recruitment))
