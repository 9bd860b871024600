"""Where a local site listens, and how participants get to it. Every command reads this from the data folder."""

import json
import re
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

from studies.errors import Refusal

LOOPBACK, EVERY_ADDRESS = "127.0.0.1", "0.0.0.0"
# Networks inside this machine, and private ones such as VPNs, which a phone in the room is not on.
NOT_THE_ROOMS = re.compile(r"docker|br-|veth|virbr|vmnet|vboxnet|bridge|tun|utun|tap|wg|tailscale|zt")


@dataclass(frozen=True)
class Reach:
    host: str = LOOPBACK
    port: int | None = None
    public_url: str = ""  # A tunnel's address.
    room_address: str = ""  # This machine's, on the local network.
    open_admin: bool = False

    @classmethod
    def asked(cls, *, host: str, port: int | None, public_url: str, room: bool, open_admin: bool) -> "Reach":
        """From the options of `serve` and `run`."""
        public_url = public_url.strip().rstrip("/").lower()
        if public_url and not re.fullmatch(r"https://[a-z0-9.-]+(:\d{1,5})?", public_url):
            raise Refusal(
                f"--public-url is an HTTPS address with no path, such as https://lab.example.org, not “{public_url}”."
            )
        if open_admin and not (public_url or room):
            raise Refusal("--open-admin goes with --room or --public-url.")
        if room:
            return cls(EVERY_ADDRESS, port, room_address=_address_in_the_room(host), open_admin=open_admin)
        return cls(host, port, public_url, open_admin=open_admin)

    @classmethod
    def of_last_site(cls, home: Path) -> "Reach":
        way_in, address = home / "site.json", home / "site.url"
        port = urlsplit(address.read_text()).port if address.exists() else None
        return cls(port=port, **json.loads(way_in.read_text()) if way_in.exists() else {})

    def record(self, home: Path) -> None:
        way_in = {name: value for name, value in vars(self).items() if name != "port"}
        for name, text in {"site.json": json.dumps(way_in), "site.url": self.local_url}.items():
            (unfinished := home / f"{name}.new").write_text(text)
            unfinished.replace(home / name)

    @property
    def local_url(self) -> str:
        host = LOOPBACK if self.host in (EVERY_ADDRESS, "::") else self.host
        return f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"

    @property
    def participants_url(self) -> str:
        """Empty where the site was opened to nobody."""
        return f"http://{self.room_address}:{self.port}" if self.room_address else self.public_url

    @property
    def task_only(self) -> bool:
        return bool(self.participants_url) and not self.open_admin


def _address_in_the_room(asked: str) -> str:
    import ifaddr

    found = {
        str(each.ip): adapter.nice_name
        for adapter in ifaddr.get_adapters()
        for each in adapter.ips
        if each.is_IPv4 and not (ip_address(str(each.ip)).is_loopback or ip_address(str(each.ip)).is_link_local)
    }
    if not found:
        raise Refusal("This computer is on no network. Join the room's Wi-Fi, and try again.")
    if asked in found:
        return asked
    choices = " or ".join(f"--host {address} ({adapter})" for address, adapter in found.items())
    if asked not in (LOOPBACK, EVERY_ADDRESS):
        raise Refusal(f"“{asked}” is not this computer's address on any network. Use {choices}.")
    likely = [address for address, adapter in found.items() if not NOT_THE_ROOMS.match(adapter)]
    if len(likely) == 1:
        return likely[0]
    raise Refusal(f"Pairlab cannot tell which network the room is on. Add {choices}.")
