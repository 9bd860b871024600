"""Each route's outside world behind one face, so that the same tests run on all of them."""

from collections import Counter
from decimal import Decimal
from itertools import count

import httpx

from studies import recruiting
from studies.lifecycle import launch, pay
from studies.lifecycle.recruit import sync
from studies.models import Payment, Team
from studies.recruiting import lists
from studies.recruiting.accounts import AccountForm
from studies.rehearsal import prolific as local_prolific
from studies.rehearsal.mturk import LocalMTurk
from studies.rehearsal.mturk_requester import TARGET, wire_reply
from studies.rehearsal.participants import TaskClient
from tests import factories

REWARD = Decimal("0.60")
MTURK_KEY, MTURK_SECRET = "MADEUPKEYID", "a-made-up-mturk-secret"
TOKEN, PROJECT = "a-made-up-prolific-token", "a" * 24
REASON = "The submission arrived with no answers recorded, and we could not match it to any visit to the study's page."
# One block of two pairs, so that a study has as many seats as `answers_per_pair`.
TINY = {"bins": "0.5,15", "group": "none", "per_cell": 2, "block_size": 2, "catch_trials": 0, "practice_trials": 0}


class Meddling:
    """Records a stand-in's API calls, and lets a test replace what happens to them."""

    def __init__(self, state_file):
        super().__init__(state_file)
        self.calls, self.exchanges = [], []
        self.meddle = lambda name, perform: perform()

    def exchange(self, request):
        def perform():
            reply = super(Meddling, self).exchange(request)
            self.exchanges.append((request, reply))
            return reply

        if not (name := self.name_of(request)):
            return perform()
        self.calls.append(name)
        return self.meddle(name, perform)

    def spoil(self, call, how, times=1, after=0):
        """Make a call throttle, fail, be declined, be dropped unheard, or succeed with its reply lost."""
        seen = count(-after)

        def meddle(name, perform):
            if name != call or not 0 <= next(seen) < times:
                return perform()
            return self.spoiled(how, perform)

        self.meddle = meddle

    def spoiled(self, how, perform):
        if how == "lose":
            perform()
        return self.errors.get(how)


class MeddledMTurk(Meddling, LocalMTurk):
    errors = {
        "throttle": wire_reply(400, {"__type": "ThrottlingException", "message": "Rate exceeded"}),
        "fail": wire_reply(500, {"__type": "ServiceFault", "Message": "Try again."}),
        "decline": wire_reply(400, {"__type": "RequestError", "Message": "Not enough funds."}),
    }

    def name_of(self, request):
        return request.headers.get("X-Amz-Target", "").removeprefix(TARGET)


class MeddledProlific(Meddling, local_prolific.LocalProlific):
    token = TOKEN
    errors = {
        "throttle": local_prolific.error_reply(429, "Slow down."),
        "fail": local_prolific.error_reply(500, "Try again."),
        "decline": local_prolific.error_reply(400, "Not enough funds."),
        "forbid": local_prolific.error_reply(403, "Not allowed."),
    }

    def name_of(self, request):
        return local_prolific.ROUTES.get(local_prolific.match_route(request)[0])


class World:
    options = {}
    reward = REWARD

    def __init__(self, route, http):
        self.route, self.http = route, http
        self.dataset = factories.make_dataset(12, pictures=None)
        self.workers = (f"A{number:05}" for number in count(1))

    def ready(self, seats=2, study=None, **options):
        self.study = factories.ready_study(self.dataset, **TINY | {"answers_per_pair": seats} | (study or {}))
        self.study.contestants.all().delete()  # A paid launch would check that its weights can be fetched.
        self.configure(**options)
        return self.study

    def configure(self, **options):
        paid = {"reward": self.reward} if self.reward else {}
        return recruiting.configure(self.study, {"route": self.route} | paid | self.options | options)

    def launch(self, *arguments, **options):
        study = self.ready(*arguments, **options)
        launch.launch(study, launch.quote(study).token)
        return study

    @property
    def recruitment(self):
        return recruiting.current(self.study)

    def sync(self):
        sync(self.study)
        self.study.refresh_from_db()

    def arrive(self, worker=None):
        worker = worker or next(self.workers)
        link = self.accept(worker)
        assert link, f"no place is open to {worker}"
        return self.enter(worker, link)

    def enter(self, worker, link):
        task = TaskClient(self.http, link).arrive()
        task.worker = worker
        return task

    def finish(self, task=None, **how):
        task = task or self.arrive()
        task.hand_off = factories.complete(task, **how)
        return task

    def work(self, task=None, **how):
        """Arrive, answer and hand in."""
        task = self.finish(task, **how)
        self.hand_in(task)
        return task

    def script(self, task=None, hand_in=True):
        """Answer at once, with no photo ever fetched."""
        return self._claim(task, "left", 1500, hand_in)

    def see_nothing(self):
        """As an honest person does when no photo loads."""
        return self._claim(None, "unseen", 0, hand_in=True)

    def _claim(self, task, choice, ms, hand_in):
        task = task or self.arrive().consent()
        task.post("answers", answers=[{"position": at, "choice": choice, "ms": ms} for at in task.unanswered()])
        task.hand_off = task.finish()
        if hand_in:
            self.hand_in(task)
        return task

    def payment(self, task):
        return Payment.objects.get(sitting=task.sitting["id"])

    def bonus(self, task, amount="0.50", reason="Thank you"):
        self.sync()
        return pay.give_bonus(self.recruitment, self.payment(task).worker_id, Decimal(amount), reason)

    def states(self):
        return Counter(lists.payments_of(self.study).values_list("state", flat=True))


class LinkWorld(World):
    """Here, paying is uploading a list."""

    SETUPS = {
        "link": {},
        "invitations": {"completion_code": "THANKS"},
        "connect": {"redirect_url": "https://connect.cloudresearch.com/participant/project/C0DE/complete"},
        "prolific-link": {"completion_code": "C0DE"},
        "sona": {
            "redirect_url": "https://school.sona-systems.com/webstudy_credit.aspx"
            "?experiment_id=7&credit_token=abc&survey_code=XXXX"
        },
    }

    ID_FORMS = {"connect": "C{:031}", "prolific-link": "a{:023}", "sona": "{}"}

    def __init__(self, route, http):
        super().__init__(route, http)
        self.options, self.uploaded = self.SETUPS[route], []
        self.reward = Decimal(0) if route == "sona" else REWARD
        self.workers = (self.ID_FORMS.get(route, "A{:05}").format(number) for number in count(10))

    def accept(self, worker):
        if self.route == "invitations":
            lists.invite(self.recruitment, [worker])
            return next(link for label, link, *_ in lists.invitation_table(self.recruitment)[1] if label == worker)
        url = recruiting.route_of(self.recruitment).entry_url()
        if self.route == "connect":
            url += f"?participantId={worker}&assignmentId=B{worker}"
        return url.replace("%SURVEY_CODE%", worker).replace("{{%PROLIFIC_PID%}}", worker)

    def hand_in(self, task):
        task.listed_as = task.hand_off["code"] if self.route == "link" else task.worker

    def give_back(self, task):
        """Nothing tells a link that someone has left, so their lease has to run out."""
        self.study.seats.update(free_at=self.study.created_at)

    def times_paid(self, task):
        self.sync()
        if self.recruitment.payments.filter(state="owed").exists():
            for number in pay.make_lists(self.recruitment):
                self.uploaded += lists.list_table(self.recruitment, number)[1]
                pay.mark_list_paid(self.recruitment, number)
        return sum(task.listed_as in row for row in self.uploaded)


class MarketWorld(World):
    def __init__(self, route, http, server, **credentials):
        super().__init__(route, http)
        self.server = server
        account = {"name": route, "marketplace": route, "endpoint": server.url} | credentials
        form = AccountForm(Team.of_command_line(), account)
        assert form.is_valid(), form.errors
        self.account = form.save()

    def times_paid(self, task):
        self.sync()
        return self.approved().count(task.worker)


class MTurkWorld(MarketWorld):
    CREATE, APPROVE, BONUS, HALT = "CreateHITWithHITType", "ApproveAssignment", "SendBonus", "UpdateExpirationForHIT"
    web = httpx.Client(trust_env=False)

    def __init__(self, http, server):
        super().__init__("mturk", http, server, key_id=MTURK_KEY, secret=MTURK_SECRET)

    def accept(self, worker):
        return self.web.post(f"{self.server.url}/worker/accept", data={"workerId": worker}).json().get("taskUrl")

    def hand_in(self, task):
        self.web.post(task.hand_off["url"], data=task.hand_off["fields"]).raise_for_status()

    def hand_in_nothing(self, link):
        fields = {"assignmentId": httpx.URL(link).params["assignmentId"], "typed": "by hand"}
        self.web.post(f"{self.server.url}/mturk/externalSubmit", data=fields).raise_for_status()

    def give_back(self, task):
        self.web.post(f"{self.server.url}/worker/return", data=dict(httpx.URL(task.link).params)).raise_for_status()

    def time_out(self, task):
        self.server.tables["Assignment"][httpx.URL(task.link).params["assignmentId"]]["Deadline"] = 0

    def with_status(self, status):
        slots = self.server.tables["Assignment"].values()
        return sorted(slot["WorkerId"] for slot in slots if slot["AssignmentStatus"] == status.title())

    def approved(self):
        return self.with_status("approved")

    def bonuses(self):
        return [(one["WorkerId"], Decimal(one["BonusAmount"])) for one in self.server.tables["Bonus"].values()]

    def bonus_on_its_site(self, task):
        assignment = httpx.URL(task.link).params["assignmentId"]
        paid = {"WorkerId": task.worker, "AssignmentId": assignment, "BonusAmount": "0.50", "Reason": "By hand"}
        self.server.put("Bonus", f"by-hand-{len(self.bonuses())}", GrantTime=self.server.now(), **paid)

    def postings(self):
        return [len(hit["slots"]) for hit in self.server.tables["HIT"].values()]


class ProlificWorld(MarketWorld):
    CREATE, APPROVE, BONUS, HALT = "draft", "decide", "pay_bonus", "move_study"

    def __init__(self, http, server):
        super().__init__("prolific", http, server, secret=TOKEN, project=PROJECT)

    def accept(self, worker):
        return self.server.take_place(worker)

    def submission(self, link):
        return self.server.tables["submission"][httpx.URL(link).params["SESSION_ID"]]

    def hand_in(self, task):
        (expected,) = self.server.tables["study"][self.submission(task.link)["study_id"]]["completion_codes"]
        assert task.hand_off["url"] == f"{self.server.url}/submissions/complete?cc={expected['code']}"
        self.hand_in_nothing(task.link)

    def hand_in_nothing(self, link):
        self.server.set_status(self.submission(link)["id"], "AWAITING REVIEW")

    def give_back(self, task):
        self.server.set_status(self.submission(task.link)["id"], "RETURNED")

    def time_out(self, task):
        self.submission(task.link)["status"] = "TIMED-OUT"

    def with_status(self, status):
        submissions = self.server.tables["submission"].values()
        return sorted(one["participant"] for one in submissions if one["status"] == status.upper())

    def approved(self):
        return self.with_status("approved")

    def bonuses(self):
        submissions = self.server.tables["submission"].values()
        return [(one["participant"], Decimal(cents) / 100) for one in submissions for cents in one["bonus_payments"]]

    def bonus_on_its_site(self, task):
        self.submission(task.link)["bonus_payments"].append(50)

    def postings(self):
        return [study["total_available_places"] for study in self.server.tables["study"].values()]
