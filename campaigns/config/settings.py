"""Django's settings, from the environment variables that docs/settings.md lists."""

from pathlib import Path
from urllib.parse import urlsplit

import django_stubs_ext
import environ
from csp.constants import NONE, SELF
from django.contrib.messages import constants as levels

from campaigns.config import keys, oidc, runner_settings, values, wall
from runners.host.capacity import plans_at_once

django_stubs_ext.monkeypatch()
env = environ.Env()

HOME = runner_settings.home()
HOME.mkdir(mode=0o700, parents=True, exist_ok=True)
SECRET_KEY = keys.secret_key(HOME)
SECRET_KEY_FALLBACKS = env.list("LOCKSTEP_OLD_SECRET_KEYS", default=[])
DEBUG = False

PUBLIC_URL = values.public_url()
_public = urlsplit(PUBLIC_URL)
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *filter(None, [_public.hostname])]
CSRF_TRUSTED_ORIGINS = [f"{_public.scheme}://{_public.netloc}"] if PUBLIC_URL else []
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _public.scheme == "https"
if SESSION_COOKIE_SECURE:
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")

LEASE_SECONDS = values.number("LOCKSTEP_LEASE_SECONDS", 60, least=3)
if _postgres := values.postgres(LEASE_SECONDS):
    DATABASES = {"default": _postgres}
else:
    DATABASES = {
        "default": {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": HOME / keys.DATABASE,
            "OPTIONS": {"transaction_mode": "IMMEDIATE", "timeout": 30, "init_command": "PRAGMA journal_mode=WAL"},
        }
    }
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
# Sign-in throttling counts in the cache, so every web process must share it.
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "lockstep_cache",
        "OPTIONS": {"MAX_ENTRIES": 10_000},  # it holds a summary of each open campaign too
    }
}

REDIS_URL = values.redis_url()
CONCURRENCY = values.number("LOCKSTEP_CONCURRENCY", plans_at_once(), most=1000)
WALL = wall.wall(_postgres, REDIS_URL)
HOST_SETTINGS = runner_settings.host_settings()
PLATFORMS = runner_settings.platforms()
FOLLOW_SECONDS = values.number("LOCKSTEP_FOLLOW_SECONDS", 60)
SUGGEST = env.bool("LOCKSTEP_SUGGEST", default=True)
NOTIFY_URLS = env.str("LOCKSTEP_NOTIFY_URLS", "").split()
VERSIONS_HOURS = values.number("LOCKSTEP_VERSIONS_HOURS", 6, least=0)
TIME_LIMIT_SECONDS = values.number("LOCKSTEP_TIME_LIMIT_SECONDS", 3600)

INSTALLED_APPS = [
    "campaigns",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "allauth",
    "allauth.account",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
    "django_htmx",
    "ninja",
    "template_partials",
]
MIDDLEWARE = [
    "campaigns.web.views.health.probes",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "campaigns.web.full_disk.explain",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "campaigns.web.middleware.SignInRequired",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
]
ROOT_URLCONF = "campaigns.urls"

# A wheel has these two folders inside the app, where Django finds them by itself. A checkout has them at the top.
_APP = Path(__file__).resolve().parent.parent
_IN_CHECKOUT = not (_APP / "templates").is_dir()
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_APP.parent / "templates"] if _IN_CHECKOUT else [],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": [
                "campaigns.web.filters",
                "campaigns.web.fleet_filters",
                "template_partials.templatetags.partials",
            ],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "campaigns.web.pages.permissions",
            ],
        },
    }
]
MESSAGE_TAGS = {levels.SUCCESS: "good", levels.INFO: "idle", levels.WARNING: "warn", levels.ERROR: "bad"}
STATIC_URL = "/static/"
STATICFILES_DIRS = [_APP.parent / "static"] if _IN_CHECKOUT else []
WHITENOISE_USE_FINDERS = True
# A campaign's form has one field for each environment.
DATA_UPLOAD_MAX_NUMBER_FIELDS = 20_000
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {"default-src": [SELF], "object-src": [NONE], "base-uri": [NONE], "frame-ancestors": [NONE]}
}

AUTH_USER_MODEL = "campaigns.User"
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 12}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
ACCOUNT_ADAPTER = "campaigns.web.signin.AccountAdapter"
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_SESSION_REMEMBER = True
# Throttling counts by address, and behind the proxy that ends TLS every request has the proxy's.
ALLAUTH_TRUSTED_PROXY_COUNT = values.number("LOCKSTEP_PROXIES", 0, least=0)
SOCIALACCOUNT_ADAPTER = "campaigns.web.single_sign_on.Adapter"
SOCIALACCOUNT_PROVIDERS = oidc.providers(env)
OIDC_GRANTS = oidc.grants(env.str("LOCKSTEP_OIDC_ROLES", ""))
OIDC_GROUPS_CLAIM = env.str("LOCKSTEP_OIDC_GROUPS_CLAIM", "groups")
# Groups are read at sign-in, so this is also how long a role can outlast its group.
SESSION_COOKIE_AGE = 12 * 3600
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "campaigns"

TIME_ZONE = "UTC"
USE_I18N = False
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"()": "campaigns.config.logs.Formatter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "campaigns": {"level": values.log_level()},
        "django.request": {"level": "ERROR"},
    },
}
