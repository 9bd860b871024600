"""What each of the web server's processes starts with."""

import multiprocessing
import os
import threading
from typing import Any


def load_site() -> Any:
    threading.Thread(target=_die_with_server, daemon=True).start()
    from pairlab.wsgi import application

    return application


def _die_with_server() -> None:
    """Left behind by a server that was killed, this process would hold the port, and no new site could start."""
    if server := multiprocessing.parent_process():
        server.join()
        os._exit(1)
