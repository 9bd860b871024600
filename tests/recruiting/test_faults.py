"""The fault run: one whole study, again and again, with each of its marketplace calls going wrong in turn."""

import gc
import os
import random
import signal
from decimal import Decimal

import pytest
from django.db import connection

from studies import recruiting
from studies.errors import Refusal
from studies.lifecycle import launch
from studies.models import Answer, Sitting
from studies.recruiting import decisions
from tests.participation.checks import exclude
from tests.recruiting.worlds import REASON

FAULTS = ["throttle", "fail", "lose", "kill before", "kill after"]
SEED = int(os.environ.get("PAIRLAB_FAULT_SEED", 0))
# By default, each kind of call fails once in a run. Set this for one run for every single call.
EXHAUSTIVE = bool(os.environ.get("PAIRLAB_EVERY_FAULT"))
CALLS_OF_A_CLEAN_RUN = {}


class Run:
    """A study with a pause, a return, an exclusion and its replacement, a rejection, a bonus and a compensation."""

    def __init__(self, market, fault="", targets=()):
        self.market, self.fault, self.targets = market, fault, set(targets)
        self.seen, self.struck, self.worker_pid, self.busy = [], [], None, False
        market.server.tables.clear()
        market.server.meddle = self.meddle

    def meddle(self, name, perform):
        if not self.busy:
            return perform()
        call = name, sum(earlier == name for earlier, _ in self.seen)
        self.seen.append(call)
        if call not in self.targets:
            return perform()
        self.struck.append(call)
        if self.fault == "throttle" and sum(earlier == name for earlier, _ in self.struck) < 3:
            self.targets.add((name, call[1] + 1))  # Long enough to outlast the retries.
        if not self.fault.startswith("kill"):
            return self.market.server.spoiled(self.fault, perform)
        if self.fault == "kill after":
            perform()
        os.kill(int(self.worker_pid.read_text()), signal.SIGKILL)
        return None

    def attempt(self, job):
        """Do a job once, in a process of its own if it may be killed. Says whether no fault struck it."""
        before, self.busy = len(self.struck), True

        def run():
            try:
                job()
            except Refusal as refusal:
                assert len(self.struck) > before or self.worker_pid, refusal

        if self.worker_pid and not self.targets <= set(self.struck):
            connection.close()
            if not (pid := os.fork()):
                code = 1
                gc.disable()  # A collection would copy all of the test process's memory.
                try:
                    self.worker_pid.write_text(str(os.getpid()))
                    run()
                    code = 0
                finally:
                    os._exit(code)
            assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) in (0, -signal.SIGKILL)
        else:
            run()
        self.busy = False
        self.market.study.refresh_from_db()
        return len(self.struck) == before

    def sync(self):
        """As the sweep would: again, until a pass gets through."""
        while not self.attempt(self.market.sync):
            pass

    def play(self):
        market = self.market
        study = market.ready(seats=2, budget="10")
        launch.quote(study)  # Makes the client once, for every worker to inherit.
        while not study.launched:
            self.attempt(lambda: launch.launch(study, launch.quote(study).token))
        self.sync()
        for move in (launch.pause, launch.resume):
            self.attempt(lambda move=move: move(study))
            self.sync()

        late, self.sound = market.arrive().consent(), market.work()
        market.time_out(late)
        market.hand_in_nothing(market.accept("AEMPTY"))
        self.sync()
        decisions.reject(market.recruitment.payments.get(state="held"), REASON)
        decisions.bonus(market.recruitment, self.sound.worker, Decimal("0.25"), "Thank you")
        self.sync()
        self.sync()
        self.excluded = market.work()
        exclude(Sitting.objects.get(pk=self.excluded.sitting["id"]), "too_fast")
        self.sync()
        self.replacement, self.late = market.arrive().consent(), market.finish(late)
        market.work(self.replacement)
        self.sync()
        if market.route == "prolific":
            decisions.compensate(market.payment(late))
        self.sync()
        self.sync()
        return self

    def check(self):
        market, context = self.market, (self.fault, self.struck)
        recruitment, on_mturk = market.recruitment, market.route == "mturk"
        assert (market.study.state, recruitment.error) == ("closed", ""), context
        assert market.postings() == ([2, 1, 1] if on_mturk else [3]), context
        assert market.accept("ATOOLATE") is None
        assert Answer.objects.filter(sitting__study=market.study).count() == 8
        finishers = [self.sound, self.excluded, self.replacement]
        assert market.approved() == sorted(task.worker for task in finishers), context
        assert market.with_status("rejected") == ["AEMPTY"], context
        assert {market.payment(task).state for task in finishers} == {"confirmed"}, context

        extras = recruitment.payments.exclude(kind="reward")
        assert len(extras) == (1 if on_mturk else 2)
        confirmed = [(one.worker_id, one.amount) for one in extras if one.state == "confirmed"]
        assert sorted(market.bonuses()) == sorted(confirmed), context
        # Only Prolific's pay call, lost before it was heard, leaves an outcome that nobody can tell.
        unheard = self.fault in ("fail", "kill before") and sum(name == "pay_bonus" for name, _ in self.struck)
        assert [one.state for one in extras if one.state != "confirmed"] == ["unknown"] * unheard, context
        assert not on_mturk or market.payment(self.late).state == "stranded"
        spending = recruiting.spending(market.study)["USD"]
        assert spending.confirmed + spending.unknown == spending.committed - on_mturk * recruitment.place_cost


def fault_run(market, fault, pid_file=None):
    if market.route not in CALLS_OF_A_CLEAN_RUN:
        clean = Run(market).play()
        clean.check()
        CALLS_OF_A_CLEAN_RUN[market.route] = clean.seen
    calls, rng, by_name = CALLS_OF_A_CLEAN_RUN[market.route], random.Random(f"{SEED} {fault}"), {}
    for call in calls:
        by_name.setdefault(call[0], []).append(call)
    assert {market.CREATE, market.APPROVE, market.BONUS, market.HALT} <= set(by_name)
    plans = [[call] for call in calls] if EXHAUSTIVE else [[rng.choice(alike) for alike in by_name.values()]]
    for targets in plans:
        run = Run(market, fault, targets)
        run.worker_pid = pid_file
        run.play().check()
        # A bonus whose outcome stays unknown is never explained.
        assert {name for name, _ in set(targets) - set(run.struck)} <= {"message"}
    print(f"{market.route}, {fault}: {len(plans)} runs over {len(calls)} calls of {len(by_name)} kinds")


@pytest.mark.parametrize("fault", FAULTS[:3])
def test_each_call_throttles_fails_or_loses_its_reply(market, fault):
    fault_run(market, fault)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork, to kill a worker")
@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("fault", FAULTS[3:])
def test_the_worker_is_killed_around_each_call(market, fault, tmp_path):
    fault_run(market, fault, tmp_path / "worker.pid")
