from django.core.management.base import CommandParser
from django.db.models import QuerySet

from studies.errors import Refusal
from studies.lifecycle import pay
from studies.lifecycle.recruit import sync
from studies.management.confirm import confirm
from studies.management.money import StudyCommand, amount
from studies.models import ZERO, Payment
from studies.recruiting import decisions, identity, lists
from studies.recruiting.prolific import REJECTION_CATEGORIES

DECISIONS = {
    "approve": "pay what is held for your review",
    "reject": "refuse to pay, with a reason",
    "compensate": "pay someone who finished after their place ended",
    "mark-paid": "record a payment that you have seen arrive, or made by hand",
    "send-again": "resend an unknown payment that you have checked never arrived",
    "cancel": "drop a bonus that has not been sent",
}
WHICH = "its number in the ledger, or all that are held, stranded or unknown"
SPENDING = [act.replace("_", "-") for act in (*decisions.SPENDING, "bonus")]


class Command(StudyCommand):
    help = "Read a study's ledger, and decide on its payments."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        reading = self.action("ledger", "print the payments as CSV")
        reading.add_argument("--state", choices=Payment.State.values)
        reading.add_argument("--find", metavar="TEXT", help="part of an id, a code or an invitation's label")
        actions = {name: self.action(name, purpose) for name, purpose in DECISIONS.items()}
        for action in actions.values():
            action.add_argument("payments", nargs="+", metavar="PAYMENT", help=WHICH)
        actions["bonus"] = self.action("bonus", "give a bonus to the person whom a payment is for")
        actions["bonus"].add_argument("payment", type=int, help="its number in the ledger")
        actions["bonus"].add_argument("amount", type=amount)
        for name in ("reject", "bonus"):
            actions[name].add_argument("--reason", required=True, help="the participant will read this")
        actions["reject"].add_argument("--category", choices=REJECTION_CATEGORIES, default="OTHER", help="for Prolific")
        for name in SPENDING:
            actions[name].add_argument("--confirm", metavar="TOTAL", help="agree to the cost without being asked")
        self.action("make-list", "put what is owed on link routes on new payment lists")
        listing = self.action("list", "print a payment list as CSV, to upload")
        listing.add_argument("number", type=int)
        marking = listing.add_mutually_exclusive_group()
        marking.add_argument("--paid", action="store_true", help="mark it as paid instead")
        marking.add_argument("--unpaid", action="store_true", help="undo --paid")

    def named(self, word: str) -> QuerySet[Payment]:
        payments = lists.payments_of(self.study).select_related("recruitment").order_by("pk")
        if word in Payment.NEEDING_A_DECISION:
            payments = payments.filter(state=word)
        else:
            payments = payments.filter(pk=int(word)) if word.isdecimal() else payments.none()
        if not payments:
            raise Refusal(f"This study has no payment {word}.")
        return payments

    def report(self, payment: Payment) -> None:
        self.stdout.write(f"Payment {payment.pk}, a {payment.kind}: {payment.get_state_display()}. {payment.note}")

    def ledger(self) -> None:
        sync(self.study)
        payments = lists.payments_of(self.study)
        if self.options["state"]:
            payments = payments.filter(state=self.options["state"])
        if self.options["find"]:
            payments = payments.filter(lists.matching(self.study, self.options["find"]))
        self.write_table(lists.ledger_table(self.study, payments))

    def decide(self) -> None:
        action = self.options["action"]
        payments = [*dict.fromkeys(payment for word in self.options["payments"] for payment in self.named(word))]
        if action in SPENDING:
            currency, *others = {payment.recruitment.currency for payment in payments}
            if others:
                raise Refusal("These payments are in different currencies. Decide on one currency's at a time.")
            for note in dict.fromkeys(payment.note for payment in payments if payment.note):
                self.stdout.write(note)
            confirm(sum(map(decisions.cost, payments), ZERO), currency, self.options["confirm"])
        details = {name: self.options[name] for name in ("reason", "category") if name in self.options}
        pay.decide_all(payments, action.replace("-", "_"), **details)
        for payment in payments:
            payment.refresh_from_db()
            self.report(payment)

    approve = reject = compensate = mark_paid = send_again = cancel = decide

    def bonus(self) -> None:
        payment, size = self.named(str(self.options["payment"])).get(), self.options["amount"]
        recruitment = payment.recruitment
        if recruitment.restored_at:
            self.stdout.write(decisions.BONUS_AFTER_RESTORE)
        confirm(decisions.bonus_cost(recruitment, size), recruitment.currency, self.options["confirm"])
        self.report(pay.give_bonus(recruitment, payment.worker_id, size, self.options["reason"]))

    def make_list(self) -> None:
        for number in pay.make_lists(self.study):
            recruitment = lists.route_of_list(self.study, number)
            command = f"pairlab pay {self.study.pk} list {number}"
            self.stdout.write(f"Made list {number} ({recruitment}). Print it with `{command}`.")
            if unchecked := identity.unchecked(recruitment).count():
                command = f"pairlab recruit {self.study.pk} reconcile FILE"
                self.stdout.write(f"Sittings not yet checked against an export: {unchecked}. See `{command}`.")

    def list(self) -> None:
        number = self.options["number"]
        recruitment = lists.route_of_list(self.study, number)
        if self.options["paid"]:
            pay.mark_list_paid(recruitment, number)
            self.stdout.write(f"List {number} is marked as paid. If that was a slip, undo it with --unpaid.")
        elif self.options["unpaid"]:
            pay.mark_list_unpaid(recruitment, number)
            self.stdout.write(f"List {number} is to be paid again.")
        else:
            table = lists.list_table(recruitment, number)
            if table.name.startswith("record"):
                self.stderr.write(f"Nothing on list {number} is waiting to be paid. These are its lines of the ledger.")
            self.write_table(table)
