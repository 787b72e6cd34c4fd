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
    return render_view(template, console().clock, csrf_field=_csrf_field, **access, **values)


def page(title: str, body: Markup, is_live: bool = False, retry_seconds: int = 0) -> str:
    """A live page renews itself, and marks itself when it cannot."""
    menu = Markup()
    with suppress(*OUTAGES):  # The page may be about just that.
        menu = part("menu.html", visitor=visitor(), here=flask.request.full_path[1:].rstrip("?"))
    return served_page(title, body, menu, notices(), console().clock, is_live, retry_seconds)


def notices() -> list[str]:
    """Say what is wrong with dgawatch itself. Strangers learn only whether anyone is paged."""
    ours, pager, faults = console(), None, []
    with suppress(*OUTAGES):
        pager = pager_status(ours.store.client)
        if may(Role.viewer):
            faults = ours.stages.faults() + (pager.problems if pager else [])
    # In a cluster, only `notify` may have been given the addresses.
    has_addresses = pager.addresses if pager else ours.settings.notify_url or ours.settings.routes
    return faults + [NOBODY_IS_PAGED] * (not has_addresses)


def _csrf_field() -> Markup:
    enable_forms()
    return Markup('<input type="hidden" name="csrf_token" value="{}">').format(generate_csrf())
