import os
import shutil
from pathlib import Path

import httpx
import hypothesis
import pytest
from django.core.handlers.wsgi import WSGIHandler
from django.core.signals import request_finished, request_started
from django.db import close_old_connections
from playwright.sync_api import sync_playwright

# So that no test downloads a face model.
os.environ.setdefault("PAIRLAB_LANDMARKS", "/usr/share/dlib/shape_predictor_68_face_landmarks.dat")

hypothesis.settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
hypothesis.settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the real data in ../shared/data")
    return folder


@pytest.fixture(autouse=True)
def private_files(settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path / "files"


def chromium():
    programs = filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"]))
    return next(programs, None) or pytest.skip("needs Chromium on PATH")


@pytest.fixture(scope="module")
def browser():
    program = chromium()
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-quic"])


@pytest.fixture
def http():
    """Reaches the site's whole WSGI application in this process, whatever host a link names."""
    for signal in (request_started, request_finished):
        signal.disconnect(close_old_connections)  # It would end the test's transaction.
    with httpx.Client(transport=httpx.WSGITransport(WSGIHandler())) as client:
        yield client
    for signal in (request_started, request_finished):
        signal.connect(close_old_connections)


def pytest_addoption(parser):
    parser.addoption("--only-database", action="store_true", help="run only the tests that use the test database")
    parser.addoption("--only-skipped", action="store_true", help="run only the tests that the last run skipped")


def pytest_collection_modifyitems(config, items):
    def uses_database(item):
        fixtures = {"db", "transactional_db", "live_server"} & set(item.fixturenames)
        # What a browser shows does not depend on the database behind it.
        return (fixtures or item.get_closest_marker("django_db")) and "browser" not in item.fixturenames

    # The slowest files go first, so that no worker is left alone with them at the end.
    items.sort(key=lambda item: not item.nodeid.startswith(("tests/site/", "tests/upgrade/")))
    if config.getoption("--only-database"):
        items[:] = filter(uses_database, items)
    if config.getoption("--only-skipped"):
        skipped = set(config.cache.get("pairlab/skipped", []))
        items[:] = [item for item in items if {item.nodeid, item.nodeid.partition("::")[0]} & skipped]


def pytest_terminal_summary(terminalreporter, config):
    if not hasattr(config, "workerinput"):
        config.cache.set("pairlab/skipped", [report.nodeid for report in terminalreporter.stats.get("skipped", [])])


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("PAIRLAB_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"Would have been skipped: {report.longrepr}"
    return report
