from django.core.management.base import CommandParser

from studies.errors import Refusal
from studies.lifecycle import pay
from studies.lifecycle.recruit import sync
from studies.management.confirm import confirm
from studies.management.money import StudyCommand, amount
from studies.models import Payment
from studies.recruiting import decisions, lists
from studies.recruiting.prolific import REJECTION_CATEGORIES

DECISIONS = {
    "approve": "pay for a submission that has no finished sitting",
    "reject": "refuse to pay, with a reason",
    "compensate": "pay someone who finished after their place ended",
    "mark-paid": "record a payment that you have seen arrive, or made by hand",
    "send-again": "resend an unknown payment that you have checked never arrived",
    "cancel": "drop a bonus that has not been sent",
}
SPENDING = [act.replace("_", "-") for act in (*decisions.SPENDING, "bonus")]


class Command(StudyCommand):
    help = "Read a study's ledger, and decide on its payments."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        self.action("ledger", "print the payments as CSV").add_argument("--state", choices=Payment.State.values)
        actions = {name: self.action(name, purpose) for name, purpose in DECISIONS.items()}
        actions["bonus"] = self.action("bonus", "give a bonus to the person whom a payment is for")
        for action in actions.values():
            action.add_argument("payment", type=int, help="its number in the ledger")
        actions["bonus"].add_argument("amount", type=amount)
        for name in ("reject", "bonus"):
            actions[name].add_argument("--reason", required=True, help="the participant will read this")
        actions["reject"].add_argument("--category", choices=REJECTION_CATEGORIES, default="OTHER", help="for Prolific")
        for name in SPENDING:
            actions[name].add_argument("--confirm", metavar="TOTAL", help="agree to the cost without being asked")
        self.action("make-list", "put what is owed on a link route on a new payment list")
        listing = self.action("list", "print a payment list as CSV, to upload")
        listing.add_argument("number", type=int)
        listing.add_argument("--paid", action="store_true", help="mark it as paid instead")

    def payment(self) -> Payment:
        if not (payment := pay.payments_of(self.study).filter(pk=self.options["payment"]).first()):
            raise Refusal(f"This study has no payment {self.options['payment']}.")
        return payment

    def report(self, payment: Payment) -> None:
        self.stdout.write(f"Payment {payment.pk}, a {payment.kind}: {payment.get_state_display()}. {payment.note}")

    def ledger(self) -> None:
        sync(self.study)
        wanted = [self.options["state"]] if self.options["state"] else Payment.State.values
        self.write_table("ledger.csv", lists.ledger_table(pay.payments_of(self.study).filter(state__in=wanted)))

    def decide(self) -> None:
        payment, action = self.payment(), self.options["action"]
        if action in SPENDING:
            confirm(decisions.cost(payment), payment.recruitment.currency, self.options["confirm"])
        details = {name: self.options[name] for name in ("reason", "category") if name in self.options}
        pay.decide(payment, action.replace("-", "_"), **details)
        self.report(payment)

    approve = reject = compensate = mark_paid = send_again = cancel = decide

    def bonus(self) -> None:
        payment, size = self.payment(), self.options["amount"]
        recruitment = payment.recruitment
        confirm(decisions.bonus_cost(recruitment, size), recruitment.currency, self.options["confirm"])
        self.report(pay.give_bonus(recruitment, payment.worker_id, size, self.options["reason"]))

    def make_list(self) -> None:
        for number in pay.make_lists(self.recruitment):
            self.stdout.write(f"Made list {number}. Print it with `pairlab pay {self.study.pk} list {number}`.")

    def list(self) -> None:
        number = self.options["number"]
        if self.options["paid"]:
            pay.mark_list_paid(self.recruitment, number)
            self.stdout.write(f"List {number} is marked as paid.")
        else:
            self.write_table(f"payment-list-{number}.csv", lists.list_table(self.recruitment, number))
