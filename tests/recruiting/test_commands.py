import io
from decimal import Decimal

import pytest
from django.core.management import CommandError, call_command

from studies.models import Account
from tests.recruiting.worlds import PROJECT, REASON, TOKEN, LinkWorld


@pytest.fixture
def pairlab(capsys, monkeypatch):
    for module in ("money", "commands.account"):
        monkeypatch.setattr(f"studies.management.{module}.migrate", lambda: None)  # The test database is made.

    def run(*words, typed=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        call_command(*map(str, words))
        return capsys.readouterr().out

    return run


def test_from_an_account_to_a_paid_study(prolific, pairlab, tmp_path):
    study = prolific.ready(seats=2).pk
    assert TOKEN not in pairlab(
        "account", "lab", "--project", PROJECT, "--endpoint", prolific.server.url, typed=TOKEN + "\n"
    )
    (tmp_path / "study.toml").write_text(
        '[recruiting]\nroute = "prolific"\naccount = "lab"\nreward = 0.9\nreview_hours = 1\nbudget = 10'
    )
    pairlab("recruit", study, "route", tmp_path / "study.toml")
    assert "2.40 USD" in pairlab("recruit", study, "quote")
    for unconfirmed in ([], ["--confirm", "2.00"], ["--confirm", "yes"]):
        with pytest.raises(CommandError, match=r"Nothing was spent.*--confirm 2\.40"):
            pairlab("recruit", study, "launch", *unconfirmed)
    assert prolific.postings() == []
    assert "is collecting" in pairlab("recruit", study, "launch", "--confirm", "2.4")
    pairlab("recruit", study, "add-places", 1, "--confirm", "1.20")
    assert prolific.postings() == [3]

    rejected, late = prolific.work(), prolific.finish()
    prolific.time_out(late)
    assert late.worker in pairlab("pay", study, "ledger", "--state", "stranded")
    assert "Rejected" in pairlab("pay", study, "reject", prolific.payment(rejected).pk, "--reason", REASON)
    for words, total in ((["compensate"], "1.20"), (["bonus", "0.30", "--reason", "Sorry"], "0.40")):
        words.insert(1, prolific.payment(late).pk)
        with pytest.raises(CommandError, match=f"--confirm {total}"):
            pairlab("pay", study, *words)
        pairlab("pay", study, *words, "--confirm", total)
    assert prolific.bonuses() == [(late.worker, Decimal("0.90")), (late.worker, Decimal("0.30"))]
    assert "is closed" in pairlab("recruit", study, "close")
    pairlab("account", "lab", "--remove")
    assert not Account.objects.filter(name="lab").exists()


def test_invitations_and_lists(http, pairlab):
    world = LinkWorld("invitations", http)
    study = world.launch().pk
    assert len(pairlab("recruit", study, "invite", "One", "--count", 2).splitlines()) == 4
    world.work(world.arrive("One"))
    assert "Made list 1" in pairlab("pay", study, "make-list")
    assert pairlab("pay", study, "list", 1).endswith(",One\r\n")
    pairlab("pay", study, "list", 1, "--paid")
    assert world.states() == {"confirmed": 1}
    assert "is paused" in pairlab("recruit", study, "pause")
    assert "is collecting" in pairlab("recruit", study, "resume")
    with pytest.raises(CommandError, match=f"No study has the number.*\n  {study}  A test"):
        pairlab("recruit", "nowhere", "status")
