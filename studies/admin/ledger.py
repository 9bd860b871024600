"""The ledger, and a researcher's decisions on it."""

from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count, Max, Q, Sum
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.urls import path
from django.utils.http import content_disposition_header

from studies.admin.access import page, study_view
from studies.errors import Refusal
from studies.lifecycle import amend, pay
from studies.models import Payment, Recruitment, Role, Study
from studies.recruiting import decisions, lists
from studies.recruiting.budget import spending_of
from studies.recruiting.prolific import REJECTION_CATEGORIES

State = Payment.State
PAGE_SIZE = 50
CONSEQUENCES = {
    "approve": "The marketplace will pay this person the reward, although Pairlab has no finished sitting for it.",
    "reject": "This person will not be paid, and a rejection can harm their standing on a marketplace. "
    "Their answers stay in the study unless its quality rules excluded them.",
    "compensate": "This person finished, but their place had ended. They will get the reward as a bonus, with its fee.",
    "mark_paid": "Nothing is sent. Do this when you have seen the payment arrive, or have paid it another way.",
    "send_again": "Look on the marketplace's own site first, some minutes after it was sent. "
    "If the first payment did go through, this person will be paid twice.",
    "cancel": "This bonus has not been sent, and will not be.",
}


class RejectionForm(forms.Form):
    reason = forms.CharField(widget=forms.Textarea({"rows": 3}), help_text="The participant will read this.")
    category = forms.ChoiceField(choices=[(one, one.replace("_", " ").capitalize()) for one in REJECTION_CATEGORIES])


class BonusForm(forms.Form):
    amount = forms.DecimalField(decimal_places=2, help_text="In whole units: 0.50 is fifty cents or pence.")
    reason = forms.CharField(help_text="The same amount and reason is the same bonus, and is paid once.")


def field(request: HttpRequest, name: str, kind: forms.Field) -> Any:
    try:
        return kind.clean(request.POST.get(name))
    except forms.ValidationError as error:
        raise Refusal(" ".join(error.messages)) from None


def download(request: HttpRequest, study: Study, name: str, table: lists.Table) -> HttpResponse:
    name = f"simulated-{name}" if study.simulated else name
    headers = {"Content-Disposition": content_disposition_header(True, name)}
    return HttpResponse(pay.export(study, name, table, request.user), "text/csv; charset=utf-8", headers=headers)


def _summary(recruitment: Recruitment) -> dict[str, Any]:
    on_lists = recruitment.payments.exclude(list_number=None).values("list_number").order_by("list_number")
    unpaid = Count("pk", filter=Q(state=State.SENT))
    return {
        "recruitment": recruitment,
        "spending": spending_of(recruitment),
        "lists": on_lists.annotate(people=Count("pk"), total=Sum("amount"), kind=Max("kind"), unpaid=unpaid),
    }


@study_view()
def index(request: HttpRequest, study: Study) -> HttpResponseBase:
    payments = pay.payments_of(study)
    counts = dict(payments.values_list("state").annotate(Count("pk")))
    if (state := request.GET.get("state")) in State.values:
        payments = payments.filter(state=state)
    if (search := request.GET.get("q", "").strip()) and request.role >= Role.OWNER:  # type: ignore[attr-defined]
        payments = payments.filter(worker_id__icontains=search.replace("\0", ""))
    rows = payments.select_related("recruitment", "place", "sitting").order_by("-pk")
    pages = Paginator(rows, PAGE_SIZE).get_page(request.GET.get("page"))
    return page(
        request, "admin/recruiting/ledger.html", "Payments",
        study=study, pages=pages, counts=counts, state=state, search=search,
        routes=[_summary(one) for one in study.recruitments.exclude(confirmed_at=None).order_by("-pk")],
        states=[(one, counts[one]) for one in State if one in counts],
        rows=[(one, [(act, pay.ACTS[act]) for act in decisions.choices(one)]) for one in pages],
    )  # fmt: skip


@study_view(get=Role.OWNER)
def export(request: HttpRequest, study: Study) -> HttpResponseBase:
    return download(request, study, "ledger.csv", lists.ledger_table(pay.payments_of(study)))


def _report(request: HttpRequest, study: Study, payment: Payment) -> HttpResponseBase:
    messages.success(request, f"The {payment.kind} is now “{payment.get_state_display().lower()}”. {payment.note}")
    return redirect("admin:recruiting_ledger", study.pk)


@study_view(get=Role.OWNER)
def decide(request: HttpRequest, study: Study, payment_id: int, act: str) -> HttpResponseBase:
    payment = get_object_or_404(pay.payments_of(study), pk=payment_id)
    if act not in pay.ACTS:
        raise Http404
    form = (RejectionForm if act == "reject" else forms.Form)(request.POST if request.method == "POST" else None)
    if payment.recruitment.route != Recruitment.Via.PROLIFIC:
        form.fields.pop("category", None)
    if form.is_valid():
        try:
            pay.decide(payment, act, request.user, **form.cleaned_data)
            return _report(request, study, payment)
        except Refusal as refusal:
            form.add_error(None, str(refusal))
    context = {"payment": payment, "form": form, "consequence": CONSEQUENCES[act], "button": pay.ACTS[act]}
    if act in decisions.SPENDING:
        context["button"] = f"Pay {payment.recruitment.money(decisions.cost(payment))}, with fees"
    return page(request, "admin/recruiting/decide.html", pay.ACTS[act], study=study, **context)


@study_view(get=Role.OWNER)
def bonus(request: HttpRequest, study: Study, payment_id: int) -> HttpResponseBase:
    """Asks twice: the second time, it shows the cost with fees."""
    payment = get_object_or_404(pay.payments_of(study), pk=payment_id)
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
    context = {"payment": payment, "form": form, "cost": cost, "button": button}
    return page(request, "admin/recruiting/decide.html", "Give a bonus", study=study, **context)


@study_view(get=Role.OWNER)
def act_on_route(request: HttpRequest, study: Study, route_id: int) -> HttpResponseBase:
    recruitment = get_object_or_404(study.recruitments, pk=route_id)
    if "budget" in request.POST:
        budget = field(request, "budget", forms.DecimalField())
        amend.raise_budget(recruitment, budget=budget, reason=request.POST.get("reason", ""), user=request.user)
        messages.success(request, "The budget is raised.")
    elif "paid" in request.POST:
        pay.mark_list_paid(recruitment, field(request, "paid", forms.IntegerField()), request.user)
    elif "list" in request.POST:
        pay.make_lists(recruitment, request.user)
        messages.success(request, "Download the new list below, pay it, then mark it as paid.")
    return redirect("admin:recruiting_ledger", study.pk)


@study_view(get=Role.OWNER)
def payment_list(request: HttpRequest, study: Study, route_id: int, number: int) -> HttpResponseBase:
    recruitment = get_object_or_404(study.recruitments, pk=route_id)
    return download(request, study, f"payment-list-{number}.csv", lists.list_table(recruitment, number))


urls = [
    path("studies/<int:pk>/payments/", index, name="recruiting_ledger"),
    path("studies/<int:pk>/payments/ledger.csv", export, name="recruiting_export"),
    path("studies/<int:pk>/payments/<int:payment_id>/bonus/", bonus, name="recruiting_bonus"),
    path("studies/<int:pk>/payments/<int:payment_id>/<slug:act>/", decide, name="recruiting_decide"),
    path("studies/<int:pk>/routes/<int:route_id>/", act_on_route, name="recruiting_route"),
    path("studies/<int:pk>/routes/<int:route_id>/list-<int:number>.csv", payment_list, name="recruiting_list"),
]
