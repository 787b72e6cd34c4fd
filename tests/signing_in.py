"""Sign a Flask test client in, as a browser would."""

import re

PASSWORD = "correct horse battery"


def csrf_token(client):
    return re.search(r'name="csrf_token" value="(.*?)"', client.get("/login").text)[1]


def sign_in(client, name="ana", password=PASSWORD):
    form = {"name": name, "password": password, "csrf_token": csrf_token(client)}
    assert client.post("/login", data=form).status_code == 303
    return client
