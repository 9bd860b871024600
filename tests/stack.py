"""docker/compose.yaml's own commands and environment, run as processes on loopback."""

import os
import re
import secrets
import subprocess
from contextlib import ExitStack
from pathlib import Path

import yaml

from tests.services import PAIRLAB, Postgres, Service, free_port

DOCKER = Path(__file__).resolve().parents[1] / "docker"


class Stack(ExitStack):
    """Each service gets a data folder of its own, as if it were on another machine."""

    def __init__(self, folder, store=None, web=1, scoring=1):
        super().__init__()
        self.folder, self.store, self.counts = folder, store, {"web": web, "scoring": scoring}
        self.https_port, self.web_ports = free_port(), [free_port() for _ in range(web)]
        self.variables = {name: secrets.token_hex(32) for name in ("SECRET_KEY", "DATABASE_PASSWORD", "REDIS_PASSWORD")}
        self.variables["DOMAIN"] = f"localhost:{self.https_port}"
        text = re.sub(
            r"\$\{(\w+)[^}]*\}", lambda found: self.variables[found[1]], (DOCKER / "compose.yaml").read_text()
        )
        self.described = yaml.safe_load(text)["services"]
        self.services = {}

    def __enter__(self):
        self.services["postgres"] = postgres = self.enter_context(Postgres())
        port = free_port()
        command = [*self.described["redis"]["command"], "--bind", "127.0.0.1", "--port", str(port)]
        self.services["redis"] = self.enter_context(Service(command, port))
        hosts = {
            "@postgres/pairlab": f"@127.0.0.1:{postgres.port}/postgres",
            "@redis/": f"@127.0.0.1:{port}/",
            "web:8000": f"127.0.0.1:{self.web_ports[0]}",
        }
        self.environment = {
            name: re.sub("|".join(hosts), lambda found: hosts[found[0]], value)
            for name, value in self.described["web"]["environment"].items()
            if value
        } | (self.store or {})
        self.run(self.described["migrate"]["command"][1:])
        return self

    def environment_of(self, name):
        """Without S3 they share one folder, as the Compose file's volume does."""
        home = self.folder / (name if self.store else "data")
        return os.environ | self.environment | {"PAIRLAB_HOME": str(home), "DJANGO_SETTINGS_MODULE": "pairlab.settings"}

    def run(self, arguments):
        done = subprocess.run([PAIRLAB, *arguments], env=self.environment_of("shell"), capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def start_pairlab(self, **environment):
        self.log = self.folder / "stack.log"
        log = self.enter_context(self.log.open("ab"))
        for role in ("web", "worker", "scheduler", "scoring"):
            for index in range(self.counts.get(role, 1)):
                port = self.web_ports[index] if role == "web" else None
                local = {"0.0.0.0": "127.0.0.1", "8000": str(port), "pairlab": PAIRLAB}
                command = [local.get(word, word) for word in self.described[role]["command"]]
                name = f"{role}-{index}"
                options = {"env": self.environment_of(name) | environment, "stdout": log, "stderr": log}
                self.services[name] = self.enter_context(Service(command, port, **options))

    def start_https(self):
        """Caddy, kept on loopback and out of the machine's trust store. Returns its root certificate."""
        local = "admin off\ndefault_bind 127.0.0.1\nskip_install_trust\nauto_https disable_redirects"
        (self.folder / "Caddyfile").write_text((DOCKER / "Caddyfile").read_text().replace("admin off", local))
        environment = os.environ | {"XDG_DATA_HOME": str(self.folder), "XDG_CONFIG_HOME": str(self.folder)}
        environment |= {"DOMAIN": self.variables["DOMAIN"], "UPSTREAM": f"127.0.0.1:{self.web_ports[0]}"}
        self.enter_context(Service(["caddy", "run"], self.https_port, cwd=self.folder, env=environment))
        return self.folder / "caddy/pki/authorities/local/root.crt"
