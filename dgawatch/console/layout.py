"""Put a page's body in the console's frame: its menu, who is signed in, and its warnings."""

from typing import Any

import flask
from flask_wtf.csrf import generate_csrf
from markupsafe import Markup

from dgawatch.access.roles import Role
from dgawatch.console.context import console
from dgawatch.console.guard import enable_forms, may, visitor
from dgawatch.pages.frame import served_page
from dgawatch.pages.views import render_view
from stream.patience import OUTAGES

NOBODY_IS_PAGED = "No address is set, so nobody will be paged. Set notify_url."


def part(template: str, **values: Any) -> Markup:
    return render_view(template, csrf_field=_csrf_field, may=may, roles=Role, **values)


def page(title: str, body: Markup, refresh_seconds: int = 0) -> str:
    try:
        menu = part("menu.html", visitor=visitor(), here=flask.request.full_path[1:].rstrip("?"))
    except OUTAGES:
        menu = Markup()
    notices = [] if console().settings.notify_url else [NOBODY_IS_PAGED]
    return served_page(title, body, refresh_seconds, menu, notices)


def _csrf_field() -> Markup:
    enable_forms()
    return Markup('<input type="hidden" name="csrf_token" value="{}">').format(generate_csrf())
