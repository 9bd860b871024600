"""The ledger, and a researcher's decisions on it."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count, Max, Q, Sum
from django.http import Http404, HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.urls import path
from django.views.decorators.http import require_POST

from studies.admin.access import download, page, posted, study_view
from studies.errors import Refusal
from studies.lifecycle import amend, pay
from studies.lifecycle.reconcile import reconcile
from studies.models import ZERO, Payment, Recruitment, Role, Study
from studies.phrases import counted
from studies.recruiting import decisions, identity, lists, route_of
from studies.recruiting.budget import spending_of
from studies.recruiting.links import labels_of
from studies.recruiting.prolific import REJECTION_CATEGORIES
from studies.recruiting.routes import launched_routes
from studies.recruiting.setup import refuse_faults

State = Payment.State
PAGE_SIZE = 50
CONSEQUENCES = {
    "approve": "This will be paid, although it was held for your review. Answers that were excluded stay excluded.",
    "reject": "This will not be paid, and a rejection can harm a person's standing on a marketplace. "
    "Their answers stay in the study unless its quality rules excluded them.",
    "compensate": "They finished, but have no place to be paid for. They will get the reward as a bonus, with its fee.",
    "mark_paid": "Nothing is sent. Do this when you have seen the payment arrive, or have paid it another way.",
    "send_again": "Look in the marketplace's record or your own first, some minutes after it was sent. "
    "If the first payment did go through, they will be paid twice.",
    "cancel": "This has not been sent, and will not be.",
}


class RejectionForm(forms.Form):
    reason = forms.CharField(widget=forms.Textarea({"rows": 3}), help_text="The participant will read this.")
    category = forms.ChoiceField(choices=[(one, one.replace("_", " ").capitalize()) for one in REJECTION_CATEGORIES])


class BonusForm(forms.Form):
    amount = forms.DecimalField(decimal_places=2, help_text="In whole units: 0.50 is fifty cents or pence.")
    reason = forms.CharField(help_text="The same amount and reason is the same bonus, and is paid once.")


class ExportForm(forms.Form):
    export = forms.FileField(label="The platform's export", help_text="CSV or XLSX. It is read once, and not kept.")
    column = forms.CharField(label="Column of ids", required=False, help_text="Empty finds the usual one.")
    even_if_none = forms.BooleanField(label="Go ahead even if it lists nobody who came", required=False)


def field(request: HttpRequest, name: str, kind: forms.Field) -> Any:
    try:
        return kind.clean(request.POST.get(name))
    except forms.ValidationError as error:
        raise Refusal(" ".join(error.messages)) from None


def _summary(recruitment: Recruitment) -> dict[str, Any]:
    on_lists = recruitment.payments.exclude(list_number=None).values("list_number").order_by("list_number")
    counts = {
        "unpaid": Count("pk", filter=Q(state=State.SENT)),
        "doubtful": Count("pk", filter=Q(state=State.UNKNOWN)),
        "marked": Count("pk", filter=Q(state=State.CONFIRMED, note="")),
    }
    has_export = route_of(recruitment).has_export
    return {
        "recruitment": recruitment,
        "spending": spending_of(recruitment),
        "lists": on_lists.annotate(people=Count("pk"), total=Sum("amount"), kind=Max("kind"), **counts),
        "export_form": ExportForm(auto_id=f"route_{recruitment.pk}_%s") if has_export else None,
        "unchecked": identity.unchecked(recruitment).count() if has_export else 0,
    }


@study_view()
def index(request: HttpRequest, study: Study) -> HttpResponseBase:
    payments, is_owner = lists.payments_of(study), request.role >= Role.OWNER  # type: ignore[attr-defined]
    counts = dict(payments.values_list("state").annotate(Count("pk")))
    if (state := request.GET.get("state")) in State.values:
        payments = payments.filter(state=state)
    if (search := request.GET.get("q", "").replace("\0", "").strip()) and is_owner:
        payments = payments.filter(lists.matching(study, search))
    rows = payments.select_related("recruitment", "place", "sitting").order_by("-pk")
    pages = Paginator(rows, PAGE_SIZE).get_page(request.GET.get("page"))
    labels = labels_of(study, {payment.worker_id for payment in pages})
    return page(
        request, "admin/recruiting/ledger.html", "Payments",
        study=study, pages=pages, counts=counts, state=state, search=search,
        routes=[_summary(one) for one in launched_routes(study)],
        states=[(one, counts[one]) for one in State if one in counts],
        rows=[(one, labels.get(one.worker_id), _acts(one)) for one in pages],
    )  # fmt: skip


def _acts(payment: Payment) -> list[tuple[str, str]]:
    return [(act, pay.ACTS[act]) for act in decisions.choices(payment)]


@study_view(get=Role.OWNER)
def export(request: HttpRequest, study: Study) -> HttpResponseBase:
    table = lists.ledger_table(study, lists.payments_of(study))
    return download(request, study, table.name, table.as_csv().encode())


def _report(request: HttpRequest, study: Study, payment: Payment) -> HttpResponseBase:
    messages.success(request, f"The {payment.kind} is now “{payment.get_state_display().lower()}”. {payment.note}")
    return redirect("admin:recruiting_ledger", study.pk)


def _decision_page(request: HttpRequest, study: Study, title: str, payment: Payment, **more: Any) -> HttpResponseBase:
    label = labels_of(study, [payment.worker_id]).get(payment.worker_id)
    return page(request, "admin/recruiting/decide.html", title, study=study, payment=payment, label=label, **more)


def _alike(payment: Payment) -> list[Payment]:
    """The payments that wait for a decision for the same reason as this one, itself included."""
    if payment.state not in Payment.NEEDING_A_DECISION:
        return [payment]
    alike = payment.recruitment.payments.filter(state=payment.state, kind=payment.kind, note=payment.note)
    return list(alike.order_by("pk"))


@study_view(get=Role.OWNER)
def decide(request: HttpRequest, study: Study, payment_id: int, act: str) -> HttpResponseBase:
    payment = get_object_or_404(lists.payments_of(study), pk=payment_id)
    if act not in pay.ACTS:
        raise Http404
    form = (RejectionForm if act == "reject" else forms.Form)(*posted(request))
    if payment.recruitment.route != Recruitment.Via.PROLIFIC:
        form.fields.pop("category", None)
    alike = _alike(payment)
    if form.is_valid():
        try:
            if "all" not in request.POST:
                pay.decide(payment, act, request.user, **form.cleaned_data)
                return _report(request, study, payment)
            if request.POST["all"] != str(len(alike)):
                raise Refusal("The ledger has changed since you looked, so nothing was decided. Look again.")
            pay.decide_all(alike, act, request.user, **form.cleaned_data)
            messages.success(request, f"{pay.ACTS[act]}: done for {counted(len(alike), 'payment')}.")
            return redirect("admin:recruiting_ledger", study.pk)
        except Refusal as refusal:
            form.add_error(None, str(refusal))

    def button(payments: list[Payment]) -> str:
        if act not in decisions.SPENDING:
            return pay.ACTS[act]
        return f"Pay {payment.recruitment.money(sum(map(decisions.cost, payments), ZERO))}, with fees"

    return _decision_page(
        request, study, pay.ACTS[act], payment, form=form, consequence=CONSEQUENCES[act],
        button=button([payment]), alike=len(alike), button_for_all=button(alike),
    )  # fmt: skip


@study_view(get=Role.OWNER)
def bonus(request: HttpRequest, study: Study, payment_id: int) -> HttpResponseBase:
    """Asks twice: the second time, it shows the cost with fees."""
    payment = get_object_or_404(lists.payments_of(study), pk=payment_id)
    recruitment, form, cost = payment.recruitment, BonusForm(request.POST or None), ""
    if form.is_valid():
        try:
            cost = recruitment.money(decisions.bonus_cost(recruitment, form.cleaned_data["amount"]))
            if request.POST.get("cost") == cost:
                given = pay.give_bonus(recruitment, payment.worker_id, **form.cleaned_data, user=request.user)
                return _report(request, study, given)
        except Refusal as refusal:
            form.add_error(None, str(refusal))
    button = f"Pay {cost}, with fees" if cost else "See the cost"
    warning = decisions.BONUS_AFTER_RESTORE if recruitment.restored_at else ""
    return _decision_page(
        request, study, "Give a bonus", payment, form=form, cost=cost, button=button, consequence=warning
    )


@study_view(get=Role.OWNER)
def act_on_route(request: HttpRequest, study: Study, route_id: int) -> HttpResponseBase:
    recruitment = get_object_or_404(study.recruitments, pk=route_id)
    if "budget" in request.POST:
        budget = field(request, "budget", forms.DecimalField())
        amend.raise_budget(recruitment, budget=budget, reason=request.POST.get("reason", ""), user=request.user)
        messages.success(request, "The budget is raised.")
    elif "list" in request.POST:
        pay.make_lists(recruitment, request.user)
        messages.success(request, "Download the new list below, pay it, then mark it as paid.")
    return redirect("admin:recruiting_ledger", study.pk)


@study_view(get=Role.OWNER)
def payment_list(request: HttpRequest, study: Study, route_id: int, number: int) -> HttpResponseBase:
    recruitment = get_object_or_404(study.recruitments, pk=route_id)
    table = lists.list_table(recruitment, number)
    return download(request, study, table.name, table.as_csv().encode())


@study_view(get=Role.OWNER)
def mark_list(request: HttpRequest, study: Study, route_id: int, number: int) -> HttpResponseBase:
    recruitment = get_object_or_404(study.recruitments, pk=route_id)
    payments = lists.listed(recruitment, number)
    if "paid" in request.POST:
        pay.mark_list_paid(recruitment, number, request.user)
        messages.success(request, f"List {number} is marked as paid. You can undo that below.")
    elif "unpaid" in request.POST:
        pay.mark_list_unpaid(recruitment, number, request.user)
        messages.success(request, f"List {number} is to be paid again.")
    else:
        unpaid = payments.filter(state__in=[State.SENT, State.UNKNOWN])
        figures = unpaid.aggregate(people=Count("pk"), total=Sum("amount", default=ZERO))
        context = {"study": study, "number": number, "currency": recruitment.currency, **figures}
        return page(request, "admin/recruiting/mark_list.html", f"List {number}", **context)
    return redirect("admin:recruiting_ledger", study.pk)


@require_POST
@study_view(post=Role.OWNER)
def check_export(request: HttpRequest, study: Study, route_id: int) -> HttpResponseBase:
    recruitment, form = get_object_or_404(study.recruitments, pk=route_id), ExportForm(*posted(request))
    refuse_faults(form)
    upload = form.cleaned_data.pop("export")
    with TemporaryDirectory() as folder:
        with (saved := Path(folder, upload.name)).open("wb") as file:
            file.writelines(upload.chunks())
        messages.success(request, reconcile(recruitment, saved, **form.cleaned_data, user=request.user))
    return redirect("admin:recruiting_ledger", study.pk)


urls = [
    path("studies/<int:pk>/payments/", index, name="recruiting_ledger"),
    path("studies/<int:pk>/payments/ledger.csv", export, name="recruiting_export"),
    path("studies/<int:pk>/payments/<int:payment_id>/bonus/", bonus, name="recruiting_bonus"),
    path("studies/<int:pk>/payments/<int:payment_id>/<slug:act>/", decide, name="recruiting_decide"),
    path("studies/<int:pk>/routes/<int:route_id>/", act_on_route, name="recruiting_route"),
    path("studies/<int:pk>/routes/<int:route_id>/list-<int:number>.csv", payment_list, name="recruiting_list"),
    path("studies/<int:pk>/routes/<int:route_id>/list-<int:number>/", mark_list, name="recruiting_mark_list"),
    path("studies/<int:pk>/routes/<int:route_id>/export/", check_export, name="recruiting_reconcile"),
]
