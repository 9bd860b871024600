"""A laptop that is open to a room, or to a tunnel."""

import json
import os
import re
import secrets
import ssl
import subprocess
import sys
from contextlib import suppress
from urllib.parse import urlsplit

import httpx
import psutil
import pytest

from tests.services import PAIRLAB, Service, free_port, listening, wait_until
from tests.site.conftest import needs
from tests.site.test_commands import printed, start

PHONE = """
import httpx, json, sys
link = sys.argv[1]
site = link.partition("/s/")[0]
with httpx.Client(trust_env=False, timeout=60) as http:
    pages = [link, f"{site}/static/task/task.js", f"{site}/admin/login/", f"{site}/static/admin/pairlab.css"]
    disguised = http.get(f"{site}/admin/login/", headers={"Host": "localhost"})
    print(json.dumps([http.get(page).status_code for page in pages] + [disguised.status_code]))
"""


@pytest.fixture
def room():
    """Two network namespaces of the test's own, joined by a cable: the command prefixes of a laptop and a phone."""
    laptop, phone = (f"pairlab-{name}-{secrets.token_hex(3)}" for name in ("laptop", "phone"))
    if subprocess.run(["ip", "netns", "add", laptop], capture_output=True).returncode:
        pytest.skip("needs the right to make network namespaces")
    steps = [f"netns add {phone}", f"-n {laptop} link add wlan0 type veth peer name wlan0 netns {phone}"]
    for space, address in (laptop, "192.168.77.1"), (phone, "192.168.77.2"):
        steps += [
            f"-n {space} addr add {address}/24 dev wlan0",
            f"-n {space} link set wlan0 up",
            f"-n {space} link set lo up",
        ]
    try:
        for step in steps:
            subprocess.run(["ip", *step.split()], check=True)
        yield ["ip", "netns", "exec", laptop], ["ip", "netns", "exec", phone]
    finally:
        for space in (laptop, phone):
            subprocess.run(["ip", "netns", "delete", space])


@needs("ip")
def test_a_phone_in_the_room_reaches_the_task_and_nothing_else(room, study_path, environment, tmp_path):
    laptop, phone = room
    command, log = [*laptop, PAIRLAB, "run", study_path, "--room", "--out", tmp_path / "out"], tmp_path / "log"
    with log.open("w") as output, Service(command, None, env=environment, stdout=output, stderr=output):
        link = printed(log, r"Link: (\S+)")
        assert link.startswith("http://192.168.77.1:") and printed(log, "([▀▄█ ]{30,})")
        seen = subprocess.run([*phone, sys.executable, "-c", PHONE, link], capture_output=True, text=True)
        assert json.loads(seen.stdout) == [200, 200, 404, 404, 404]
        status = subprocess.run([*laptop, PAIRLAB, "recruit", "1", "status"], env=environment, capture_output=True)
        assert link in status.stdout.decode()
    mistyped = [*laptop, PAIRLAB, "serve", "--room", "--host", "192.168.77.11"]
    assert "Use --host 192.168.77.1 " in subprocess.run(mistyped, env=environment, capture_output=True).stderr.decode()


@needs("caddy")
def test_a_tunnel_carries_the_task_and_the_admin_stays_on_the_laptop(pairlab, study_path, environment, tmp_path):
    port, outer = free_port(), free_port()
    public = f"https://localhost:{outer}"
    local = "admin off\ndefault_bind 127.0.0.1\nskip_install_trust\nauto_https disable_redirects"
    (tmp_path / "Caddyfile").write_text(f"{{\n{local}\n}}\n{public} {{\nreverse_proxy 127.0.0.1:{port}\n}}\n")
    own = os.environ | {"XDG_DATA_HOME": str(tmp_path), "XDG_CONFIG_HOME": str(tmp_path)}
    with Service(["caddy", "run"], outer, cwd=tmp_path, env=own):
        root = tmp_path / "caddy/pki/authorities/local/root.crt"
        wait_until(root.exists)
        environment["SSL_CERT_FILE"] = str(root)
        command = ["run", study_path, "--port", port, "--public-url", public, "--out", tmp_path / "out"]
        trusting = ssl.create_default_context(cafile=root)
        with start(command, environment, tmp_path / "log"), httpx.Client(verify=trusting, timeout=60) as http:
            link = printed(tmp_path / "log", r"Link: (\S+)")
            assert link.startswith(f"{public}/s/") and http.get(link).status_code == 200
            assert http.get(f"{public}/admin/login/").status_code == 404
            assert http.get(f"http://127.0.0.1:{port}/admin/login/").status_code == 200
            assert "with other options" in pairlab("serve", "--public-url", "https://lab.example.org", refused=True)


def test_no_process_outlives_its_site_even_in_a_folder_with_an_awkward_name(environment, tmp_path):
    environment["PAIRLAB_HOME"] = str(home := tmp_path / "my;data %20?")
    with start(["serve"], environment, tmp_path / "log") as site:
        address = urlsplit(printed(tmp_path / "log", r"Admin: (\S+)"))
        httpx.get(f"http://{address.netloc}/health", timeout=60).raise_for_status()
        wait_until(lambda: subprocess.run([PAIRLAB, "doctor", "--only", "sweep"], env=environment).returncode == 0)
        launcher = psutil.Process(site.process.pid)
        family = launcher.children(recursive=True)
        next(child for child in launcher.children() if "web" in child.cmdline()).kill()
        launcher.kill()
        wait_until(lambda: not any(map(alive, family)))
    assert not listening(address.port) and (home / "broker.sqlite3").exists()
    assert [path.name for path in tmp_path.iterdir() if re.match("my", path.name)] == [home.name]


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False
