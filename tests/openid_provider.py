"""An OpenID Connect provider on loopback, which can be told to issue bad tokens."""

import secrets
import threading
import time
from contextlib import contextmanager
from urllib.parse import urlencode

import flask
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from joserfc import jwt
from joserfc.jwk import RSAKey
from werkzeug.serving import make_server

CLIENT = ("dgawatch", "s3cret")


@contextmanager
def openid_provider():
    """Yield a server that signs in whoever `.claims` describes, with `.signing_key`."""
    app, codes = flask.Flask(__name__), {}
    key = RSAKey.generate_key(parameters={"kid": "1"})

    @app.get("/.well-known/openid-configuration")
    def discovery():
        paths = {"authorization_endpoint": "/in", "token_endpoint": "/token", "jwks_uri": "/keys"}
        return {"issuer": server.url} | {name: server.url + path for name, path in paths.items()}

    @app.get("/keys")
    def keys():
        return {"keys": [key.as_dict(private=False)]}

    @app.get("/in")
    def authorize():
        asked = codes[code := secrets.token_hex()] = flask.request.args
        answer = urlencode({"code": code, "state": asked["state"]})
        return flask.redirect(f"{asked['redirect_uri']}?{answer}")

    @app.post("/token")
    def token():
        form, client = flask.request.form, flask.request.authorization
        asked = codes.pop(form["code"])
        assert (client.username, client.password) == CLIENT
        assert create_s256_code_challenge(form["code_verifier"]) == asked["code_challenge"]
        now = int(time.time())
        claims = {"iss": server.url, "sub": "7", "aud": CLIENT[0], "iat": now, "exp": now + 60}
        claims |= {"nonce": asked["nonce"]} | server.claims
        signed = jwt.encode({"alg": "RS256", "kid": "1"}, claims, server.signing_key)
        return {"access_token": "unused", "token_type": "Bearer", "id_token": signed}

    server = make_server("127.0.0.1", 0, app, threaded=True)
    server.url, server.claims, server.signing_key = f"http://127.0.0.1:{server.port}", {}, key
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
