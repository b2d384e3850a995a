"""Who may use the page and its API."""

import hmac
import ipaddress
from urllib.parse import urlsplit

from aiohttp import web

from leafwatch.schemas.errors import LeafwatchError
from leafwatch.schemas.settings import Settings

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def require_token(settings: Settings) -> None:
    """Refuse to serve records to a network with nothing asked of those who come."""
    if settings.label_token is None and not _is_loopback(settings.host):
        raise LeafwatchError(
            f'The host "{settings.host}" is not loopback, so the page needs a token. Set '
            "LEAFWATCH_LABEL_TOKEN to a secret, such as the output of `openssl rand -hex 16`."
        )


def admit(request: web.Request, token: str | None) -> None:
    """Raise unless the request may be answered."""
    # Another site can point its own name at this machine. A token is proof against that too.
    if token is None and not _is_loopback(_host_name(request.host)):
        raise web.HTTPForbidden(
            text="Without a token this server answers only to localhost. Use that name, or set "
            "LEAFWATCH_LABEL_TOKEN."
        )
    # The page's own files hold no data, and a link from elsewhere may open them.
    if not request.path.startswith("/api/"):
        return
    if _is_cross_site(request):
        raise web.HTTPForbidden(text="Requests from other sites are refused.")
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    offered = given.strip().encode(errors="replace") if scheme.lower() == "bearer" else b""
    if token is not None and not hmac.compare_digest(offered, token.encode()):
        raise web.HTTPUnauthorized(
            text='Send the token in the header "Authorization: Bearer TOKEN".',
            headers={"WWW-Authenticate": "Bearer"},
        )


def _is_cross_site(request: web.Request) -> bool:
    # Browsers send this header over HTTPS and to loopback. It holds behind a proxy too.
    if site := request.headers.get("Sec-Fetch-Site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("Origin")
    return origin is not None and origin.partition("://")[2].lower() != request.host.lower()


def _host_name(header: str) -> str:
    try:
        return urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return ""


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
