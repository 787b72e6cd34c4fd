"""Sign a Flask test client in, as a browser would, and list the routes that it can call."""

import re

PASSWORD = "correct horse battery"


def csrf_token(client):
    return re.search(r'name="csrf_token" value="(.*?)"', client.get("/login").text)[1]


def sign_in(client, name="ana", password=PASSWORD):
    form = {"name": name, "password": password, "csrf_token": csrf_token(client)}
    assert client.post("/login", data=form).status_code == 303
    return client


def every_route(app):
    for rule in app.url_map.iter_rules():
        start, _, verbs = rule.rule.partition("<any(")
        for verb in re.findall(r"[a-z.-]+", verbs.partition(")")[0]) or [""]:
            for method in rule.methods - {"HEAD"}:
                yield method, start + verb
