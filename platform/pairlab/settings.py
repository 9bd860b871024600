"""Settings come from the environment; docs/deployment.md lists them."""

import gc
import os
from datetime import timedelta
from pathlib import Path
from urllib.parse import quote, urlsplit

import environ

from pairlab.home import open_home, stored_secret
from pairlab.reach import Reach

env = environ.Env()
# At Python's own threshold, a fifth of each process's start goes to looking for garbage among its imports.
gc.set_threshold(50_000)

PAIRLAB_HOME = open_home()
# Where participants reach the site, and where its own workers do.
_site = Reach.of_last_site(PAIRLAB_HOME)
PAIRLAB_LOCAL_URL = env.str("PAIRLAB_LOCAL_URL", _site.local_url if _site.port else "http://127.0.0.1:8000")
PAIRLAB_PUBLIC_URL = _site.participants_url or env.str("PAIRLAB_PUBLIC_URL", "").rstrip("/")
PAIRLAB_TASK_ONLY = _site.task_only
PAIRLAB_TRUST_PUBLIC_URL = env.bool("PAIRLAB_TRUST_PUBLIC_URL", False)
PAIRLAB_BENCHMARKS = env.bool("PAIRLAB_BENCHMARKS", False)

SECRET_KEY = env.str("PAIRLAB_SECRET_KEY", "") or stored_secret(PAIRLAB_HOME)
DEBUG = False
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]", urlsplit(PAIRLAB_LOCAL_URL).hostname]
if PAIRLAB_PUBLIC_URL:
    ALLOWED_HOSTS.append(urlsplit(PAIRLAB_PUBLIC_URL).hostname)
    CSRF_TRUSTED_ORIGINS = [PAIRLAB_PUBLIC_URL]
_https = PAIRLAB_PUBLIC_URL.startswith("https:")
if _https and not PAIRLAB_TASK_ONLY:  # An admin that stays on this machine is reached without HTTPS.
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_SSL_HOST = urlsplit(PAIRLAB_PUBLIC_URL).netloc
    SECURE_REDIRECT_EXEMPT = ["^health$", "^static/"]
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_HSTS_SECONDS = 180 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
# HTTPS implies a proxy in front, which reports the visitor's own address.
PAIRLAB_PROXIES = env.int("PAIRLAB_PROXIES", int(_https))

INSTALLED_APPS = [
    "studies",
    "axes",
    "django.contrib.admin.apps.SimpleAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
]
MIDDLEWARE = [
    "pairlab.middleware.task_shortcut",
    "pairlab.outside.admin_stays_here",
    "pairlab.middleware.content_security_policy",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "axes.middleware.AxesMiddleware",
]
ROOT_URLCONF = "pairlab.urls"
DATA_UPLOAD_MAX_NUMBER_FILES = 500

LOGIN_URL = "admin:login"
LOGIN_REDIRECT_URL = "admin:index"
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_RESET_ON_SUCCESS = True
AXES_LOCKOUT_TEMPLATE = "admin/locked.html"
AXES_ENABLE_ADMIN = False
AXES_DISABLE_ACCESS_LOG = True
AXES_CLIENT_IP_CALLABLE = "studies.views.addresses.client_address"

_package = Path(__file__).resolve().parent
_templates = _package / "templates" if (_package / "templates").is_dir() else _package.parents[1] / "templates"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_templates],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True

if env.str("PAIRLAB_DATABASE_URL", ""):
    _database = env.db_url("PAIRLAB_DATABASE_URL")
else:
    _database = {"ENGINE": "django.db.backends.sqlite3", "NAME": PAIRLAB_HOME / "pairlab.sqlite3"}
if _database["ENGINE"].endswith("sqlite3"):
    # A deferred transaction that later writes fails at once instead of waiting its turn.
    _database["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",
        "timeout": 60,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON",
    }
DATABASES = {"default": {**_database, "CONN_MAX_AGE": None}}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

# No URL maps onto this folder: views check who is asking.
MEDIA_ROOT = PAIRLAB_HOME / "files"
FILE_UPLOAD_PERMISSIONS = 0o600
FILE_UPLOAD_DIRECTORY_PERMISSIONS = 0o700
STORAGES: dict[str, dict[str, object]] = {
    "default": {
        "BACKEND": "django.core.files.storage.FileSystemStorage",
        "OPTIONS": {"allow_overwrite": True},
    },
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
if _bucket := env.str("PAIRLAB_S3_BUCKET", ""):
    _endpoint = env.str("PAIRLAB_S3_ENDPOINT", "") or None
    if _endpoint:
        # boto3 otherwise sends each upload in chunks with a trailing checksum, which some other stores refuse or keep.
        os.environ.setdefault("AWS_REQUEST_CHECKSUM_CALCULATION", "when_required")
        os.environ.setdefault("AWS_RESPONSE_CHECKSUM_VALIDATION", "when_required")
    STORAGES["default"] = {
        "BACKEND": "storages.backends.s3.S3Storage",
        "OPTIONS": {"bucket_name": _bucket, "endpoint_url": _endpoint},
    }

CELERY_BROKER_URL = env.str("PAIRLAB_REDIS_URL", "") or f"sqla+sqlite:///{quote(str(PAIRLAB_HOME))}/broker.sqlite3"
CELERY_IMPORTS = ["studies.tasks"]
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_TASK_ROUTES = {"studies.score": {"queue": "scoring"}}
CELERY_BEAT_SCHEDULE = {"sweep": {"task": "studies.sweep", "schedule": 10, "options": {"expires": 10}}}
CELERY_BEAT_SCHEDULER = "celery.beat:Scheduler"

LANGUAGE_CODE = "en"  # The admin's. Each study sets its participants'.
TIME_ZONE = "UTC"

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {"class": "pairlab.logs.Redacting", "format": "%(asctime)s %(levelname)s %(name)s %(message)s"}
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"django.request": {"level": "ERROR"}},
}
