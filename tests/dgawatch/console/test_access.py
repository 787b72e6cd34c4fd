"""Who gets in, and how: every route against every role, sessions, tokens, sign-on and TLS."""

import json
import re
import time

import pytest
import requests
import trustme
from joserfc.jwk import RSAKey
from msgspec.structs import replace

from dgawatch.access.directory import Directory
from dgawatch.access.roles import Role
from dgawatch.console import guard
from dgawatch.console.server import create_app
from dgawatch.stack.ports import answers, free_port
from models.errors import DgawatchError
from models.units import Fleet
from stream.stores.database import connect
from stream.stores.redis_client import connect_redis
from tests.openid_provider import CLIENT, openid_provider
from tests.signing_in import PASSWORD, csrf_token, every_route, sign_in
from tests.watching import Site

# Written out, so that a new route fails this test until someone has decided who may use it.
LEAST_ROLE = {
    None: "/health /watchdog /static/<name> /login /logout /sso /sso-return /welcome",
    Role.metrics: "/metrics",
    Role.viewer: "/ /pulse /transformer /password /alerts /alert /outages "
    "/fleet /history /sampling /report /report.pdf /system /data /changes /export /openapi.json "
    "/fleet.csv /sampling.csv /alerts.csv /changes.csv "
    "/fleet.xlsx /sampling.xlsx /alerts.xlsx /changes.xlsx",
    Role.operator: "/acknowledge /shelve /unshelve /assign /note /close "
    "/outage /end-outage /readings /upload /sample /correct /retract /record /finding /undo",
    Role.admin: "/access /add-account /change-account /remove-account /add-token /revoke-token",
}
ROLE_OF = {path: role for role, paths in LEAST_ROLE.items() for path in paths.split()}
PEOPLE = (Role.viewer, Role.operator, Role.admin)


@pytest.fixture
def directory(settings):
    Site(settings).send("north-t1", 8, 4, 0)
    return Directory(settings)


@pytest.fixture
def app(settings, directory):
    directory.add_account("Ana", Role.admin, PASSWORD, "test")
    return create_app(settings, Fleet())


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def guarded_routes(app):
    for method, path in every_route(app):
        if role := ROLE_OF[path.removeprefix("/api")]:
            yield method, path, role


def is_turned_away(answer):
    return answer.status_code in (401, 403) or answer.headers.get("Location", "")[:5] == "login"


def test_every_route_against_every_role(app, directory):
    callers = {(None, "stranger"): (app.test_client(), {})}
    callers[None, "bad token"] = app.test_client(), bearer("dga_wrong")
    for role in Role:
        token = directory.add_token(role, role, 1, "test")
        callers[role, "token"] = app.test_client(), bearer(token)
    for role in PEOPLE:
        directory.add_account(role, role, PASSWORD, "test")
        client = sign_in(app.test_client(), role)
        callers[role, "session"] = client, {"X-CSRFToken": csrf_token(client)}
    for method, path, least in guarded_routes(app):
        for (role, how), (client, headers) in callers.items():
            # An export in no known format is refused at once, and so needs no worker.
            answer = client.open(f"{path}?format=none", method=method, headers=headers)
            allowed = role is not None and list(Role).index(role) >= list(Role).index(least)
            assert is_turned_away(answer) != allowed, (method, path, role, how)
            assert answer.status_code < 500, (method, path, role, how)
            assert allowed or "north-t1" not in answer.text
    for path in LEAST_ROLE[None].split():
        assert "north-t1" not in app.test_client().get(path).text


def test_no_change_is_made_without_the_sessions_own_csrf_token(app):
    client, other = sign_in(app.test_client()), sign_in(app.test_client())
    posts = [path for method, path in every_route(app) if method == "POST"]
    for path in posts:
        for headers in ({}, {"X-CSRFToken": csrf_token(other)}):
            answer = client.post(path, headers=headers)
            assert (answer.status_code, "another site" in answer.text) == (400, True), path


def test_a_route_that_names_no_role_admits_nobody(app):
    app.get("/forgotten")(lambda: "secret")
    assert sign_in(app.test_client()).get("/forgotten").status_code == 500


def test_reading_is_open_only_on_loopback_and_until_the_first_account(settings, directory):
    def statuses(**changes):
        app = create_app(replace(settings, **changes), Fleet())
        found = [app.test_client().get(path).status_code for path in ("/", "/metrics", "/health")]
        client = app.test_client()
        headers = {"X-CSRFToken": csrf_token(client)}
        for method, path, _ in guarded_routes(app):
            assert method == "GET" or client.post(path, headers=headers).status_code == 401, path
        return found

    directory.admit_scraper("a token is no account")
    assert statuses() == [200, 200, 200]
    assert statuses(serve_host="0.0.0.0") == [302, 401, 200]
    assert statuses(public_url="https://dga.example.org") == [302, 401, 200]
    directory.add_account("ben", Role.viewer, PASSWORD, "test")
    assert statuses() == [302, 401, 200]
    directory.remove_account("ben", "test")
    connect_redis(settings).delete("dgawatch:access:logins")
    assert statuses() == [302, 401, 200]


def test_cookies_and_headers(app, settings):
    public = replace(settings, public_url="https://dga.example.org/oil")
    answer = create_app(public, Fleet()).test_client().get("/login", "https://dga.example.org")
    flags = set(answer.headers["Set-Cookie"].split("; "))
    assert {"Secure", "HttpOnly", "SameSite=Lax", "Path=/oil/"} <= flags
    policy = answer.headers["Content-Security-Policy"]
    assert "script-src 'self';" in policy and "frame-ancestors 'none'" in policy
    assert "Strict-Transport-Security" in answer.headers
    assert "nobody will be paged" in answer.text


def test_guessing_is_slowed_without_locking_the_owner_out(app, settings):
    proxied = create_app(replace(settings, public_url="https://localhost"), Fleet())

    def attempt(password, forwarded_for):
        client = proxied.test_client()
        form = {"name": "ANA", "password": password, "csrf_token": csrf_token(client)}
        return client.post("/login", data=form, headers={"X-Forwarded-For": forwarded_for})

    guesses = [attempt("wrong", f"made-up-{n}, guesser").status_code for n in range(6)]
    assert guesses == [401] * 5 + [429]
    assert attempt(PASSWORD, "guesser").status_code == 429
    assert attempt(PASSWORD, "owner").status_code == 303


@pytest.mark.parametrize(
    ("asked", "given"),
    [("transformer?name=a%2Fb", "./transformer?name=a%2Fb"), ("//elsewhere.invalid", "./")],
)
def test_signing_in_leads_only_to_our_own_pages_and_renews_the_cookie(app, asked, given):
    client = app.test_client()
    form = {"name": "ana", "password": PASSWORD, "csrf_token": csrf_token(client), "next": asked}
    before = client.get_cookie(app.config["SESSION_COOKIE_NAME"]).value
    assert client.post("/login", data=form).headers["Location"] == given
    assert client.get_cookie(app.config["SESSION_COOKIE_NAME"]).value != before


def test_what_ends_a_session(app, settings, directory, monkeypatch, wait_for):
    def is_in(client):
        return client.get("/").status_code == 200

    directory.add_account("ben", Role.viewer, PASSWORD, "test")
    for change in (
        lambda: directory.change_account("ben", "test", role=Role.operator),
        lambda: directory.change_account("ben", "test", password=PASSWORD),
        lambda: directory.remove_account("ben", "test"),
    ):
        client = sign_in(app.test_client(), "ben")
        assert is_in(client)
        change()
        assert not is_in(client)

    client, copy, name = (
        sign_in(app.test_client()),
        app.test_client(),
        f"dgawatch-{settings.serve_port}",
    )
    copy.set_cookie(name, client.get_cookie(name).value)
    assert is_in(copy)
    client.post("/logout", data={"csrf_token": csrf_token(client)})
    assert not is_in(copy)

    brief = create_app(replace(settings, session_hours=2 / 3600), Fleet())
    idle = sign_in(brief.test_client())
    stored = "dgawatch:access:session:" + idle.get_cookie(name).value
    assert connect_redis(settings).exists(stored)
    wait_for(lambda: not connect_redis(settings).exists(stored))

    busy = sign_in(app.test_client())
    monkeypatch.setattr(guard, "LONGEST_SESSION_SECONDS", 0)
    assert not is_in(busy)


def test_signing_in_works_while_postgresql_is_down(app, settings):
    down = replace(settings, postgres_url=f"postgresql://me@127.0.0.1:{free_port()}/x")
    assert "north-t1" in sign_in(create_app(down, Fleet()).test_client()).get("/").text
    connect_redis(settings).delete("dgawatch:access:logins")
    assert create_app(down, Fleet()).test_client().get("/").status_code == 503


def test_the_commands_make_the_first_admin_and_tokens_that_can_be_revoked(
    dgawatch, settings, directory
):
    assert "12 to 1,000" in dgawatch("user", "add", "ana", "--role", "admin", input="").stderr
    assert dgawatch("user", "add", "ana", "--role", "admin", input=PASSWORD + "\n").returncode == 0
    token = dgawatch("token", "add", "scada", "--role", "admin").stdout.strip()
    client = sign_in(create_app(settings, Fleet()).test_client())
    made = client.post(
        "/api/add-token", json={"name": "b", "role": "viewer"}, headers=bearer(token)
    )
    assert client.get("/", headers=bearer(made.json["token"])).status_code == 200
    listed = dgawatch("token", "list", "--format", "jsonl").stdout.splitlines()
    assert json.loads(listed[0])["changed_by"] == "scada (token)"
    assert dgawatch("token", "revoke", "scada").returncode == 0
    assert client.get("/api/access", headers=bearer(token)).status_code == 401
    with connect(settings) as connection:
        stored = str(connection.execute("SELECT * FROM logins").fetchall())
    assert token not in stored and PASSWORD not in stored

    brief = directory.add_token("brief", Role.viewer, 1e-7, "test")
    time.sleep(0.01)
    assert client.get("/", headers=bearer(brief)).status_code == 401
    with pytest.raises(DgawatchError, match="only admin"):
        directory.remove_account("ana", "test")


def test_people_change_their_own_password(app):
    client = sign_in(app.test_client())
    form = {"old": "wrong", "new": "another long one", "csrf_token": csrf_token(client)}
    assert client.post("/password", data=form).status_code == 400
    assert client.post("/password", data=form | {"old": PASSWORD}).status_code == 303
    sign_in(app.test_client(), password="another long one")


def test_a_link_signs_in_and_leaves_reading_open(settings, directory):
    app, code = create_app(settings, Fleet()), directory.make_link("demo", Role.admin)
    client = app.test_client()
    assert client.get("/welcome?code=wrong").status_code == 401
    assert "Sign out demo" in client.get(f"/welcome?code={code}", follow_redirects=True).text
    assert app.test_client().get("/").status_code == 200


def test_single_sign_on_over_our_own_tls(settings, directory, dgawatch, tmp_path, wait_for):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        tmp_path / "own.pem"
    )
    directory.add_account("ana@example.org", Role.operator, None, "test")
    directory.add_account("ben@example.org", Role.admin, PASSWORD, "test")

    with openid_provider() as provider:
        ours = replace(
            settings,
            tls_cert_file=tmp_path / "own.pem",
            oidc_issuer=provider.url,
            oidc_client_id=CLIENT[0],
            oidc_client_secret=CLIENT[1],
        )
        dgawatch.start("serve", settings=ours)
        wait_for(lambda: answers(ours.serve_port))

        def sign_on(in_another_browser=False, **claims):
            provider.claims = {"email": "Ana@example.org", "email_verified": True} | claims
            browser = requests.Session()
            browser.trust_env, browser.verify = False, str(tmp_path / "authority.pem")
            form = browser.get(ours.pages_url + "transformer?name=north-t1")
            link = re.search(r'href="(sso\?.*?)"', form.text)[1]
            onward = browser.get(ours.pages_url + link, allow_redirects=False)
            if in_another_browser:
                browser.cookies.clear()
            return browser.get(onward.headers["Location"])

        arrived = sign_on()
        assert arrived.url == f"https://127.0.0.1:{ours.serve_port}/transformer?name=north-t1"
        assert "Sign out ana@example.org" in arrived.text
        assert sign_on(email_verified=False).status_code == 403
        assert sign_on(email="stranger@example.org").status_code == 403
        assert sign_on(email="ben@example.org").status_code == 403  # His account has a password.
        assert sign_on(in_another_browser=True).status_code == 401
        for wrong in ({"aud": "another"}, {"nonce": "old"}, {"exp": 1}, {"iss": "another"}):
            assert sign_on(**wrong).status_code == 401, wrong
        provider.signing_key = RSAKey.generate_key(parameters={"kid": "1"})
        assert sign_on().status_code == 401
    assert directory.with_password("ana@example.org", "") is None


def test_a_bad_certificate_is_named(dgawatch, tmp_path):
    ran = dgawatch("serve", env={"DGAWATCH_TLS_CERT_FILE": str(tmp_path / "absent.pem")})
    assert ran.returncode == 1 and "tls_cert_file" in ran.stderr
