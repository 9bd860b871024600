"""The shipped settings, in a folder of the test run's own."""

import atexit
import os
import shutil
import tempfile

_home = tempfile.mkdtemp(prefix="pairlab-tests-")
atexit.register(shutil.rmtree, _home, ignore_errors=True)
os.environ["PAIRLAB_HOME"] = _home
os.environ["PAIRLAB_TRUST_PUBLIC_URL"] = "1"  # Public addresses in tests are made up, so a launch must not fetch them.
# Several test processes share the cores, so none should spin while it waits for its threads.
os.environ.update(OMP_WAIT_POLICY="PASSIVE", OPENBLAS_NUM_THREADS="1")
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "true"  # Playwright keeps an event loop in the test's thread.

from pairlab.settings import *  # noqa: E402, F403
from pairlab.settings import DATABASES  # noqa: E402

if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    # A file, so that threads and server processes share it as they do in use.
    DATABASES["default"]["TEST"] = {"NAME": f"{_home}/test.sqlite3"}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
