"""Put a page's body in the console's frame: its menu, who is signed in, and its warnings."""

from contextlib import suppress
from typing import Any

import flask
from flask_wtf.csrf import generate_csrf
from markupsafe import Markup

from dgawatch.access.roles import Role
from dgawatch.console.context import console
from dgawatch.console.guard import enable_forms, may, visitor
from dgawatch.pages.frame import served_page
from dgawatch.pages.views import render_view
from stream.paging.status import pager_status
from stream.patience import OUTAGES

NOBODY_IS_PAGED = "No address is set, so nobody will be paged. Set notify_url."


def part(template: str, **values: Any) -> Markup:
    access = {"may": may, "roles": Role, "is_signed_in": visitor() is not None}
    return render_view(template, csrf_field=_csrf_field, **access, **values)


def page(title: str, body: Markup, refresh_seconds: int = 0) -> str:
    settings, menu, pager, problems = console().settings, Markup(), None, []
    with suppress(*OUTAGES):  # The page may be about just that.
        menu = part("menu.html", visitor=visitor(), here=flask.request.full_path[1:].rstrip("?"))
        pager = pager_status(console().store.client)
        problems = pager.problems if pager and may(Role.viewer) else []
    # In a cluster, only `notify` may have been given the addresses.
    has_addresses = pager.addresses if pager else settings.notify_url or settings.routes
    notices = [NOBODY_IS_PAGED] * (not has_addresses) + problems
    return served_page(title, body, refresh_seconds, menu, notices)


def _csrf_field() -> Markup:
    enable_forms()
    return Markup('<input type="hidden" name="csrf_token" value="{}">').format(generate_csrf())
