"""An OIDC issuer on loopback, with real keys."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from tests.support.loopback import Loopback

AUDIENCE = "clawvm-api"
DISCOVERY = "/realm/.well-known/openid-configuration"


def new_key(algorithm, bits=2048):
    if algorithm == "EdDSA":
        return ed25519.Ed25519PrivateKey.generate()
    if algorithm == "ES256":
        return ec.generate_private_key(ec.SECP256R1())
    return rsa.generate_private_key(65537, bits)


class Issuer(Loopback):
    """`with Issuer() as issuer:` serves discovery and keys. `issuer.token(...)` signs claims."""

    def __init__(self):
        super().__init__(_Handler)
        origin = f"http://127.0.0.1:{self.server_port}"
        self.url, self.jwks_url = f"{origin}/realm/", f"{origin}/keys"
        self.published, self.asked, self._private = [], [], {}
        self.documents = {
            DISCOVERY: {"issuer": self.url, "jwks_uri": self.jwks_url},
            "/keys": {"keys": self.published},
        }
        self.answering = threading.Event()
        self.answering.set()
        self.add_key("first")

    def __exit__(self, *_):
        self.answering.set()
        super().__exit__()

    def variables(self, **more):
        """The service's settings. `ROLE_CLAIM="x"` sets `CLAWVM_OIDC_ROLE_CLAIM`."""
        settings = {"ISSUER": self.url, "AUDIENCE": AUDIENCE} | more
        named = {f"CLAWVM_OIDC_{name}": value for name, value in settings.items()}
        return named | {"no_proxy": "127.0.0.1"}

    def add_key(self, id, algorithm="ES256", key=None, **fields):
        key = key or new_key(algorithm)
        self._private[id] = key, algorithm
        public = jwt.get_algorithm_by_name(algorithm).to_jwk(key.public_key(), as_dict=True)
        self.published.append(public | {"kid": id} | fields)

    def claims(self, **given):
        """Those of a valid admin's token. None leaves one out."""
        usual = {"iss": self.url, "aud": AUDIENCE, "sub": "ann", "roles": ["clawvm:admin"]}
        claims = usual | {"exp": int(time.time()) + 3_600} | given
        return {name: value for name, value in claims.items() if value is not None}

    def token(self, key="first", **claims):
        return jwt.encode(self.claims(**claims), *self._private[key], headers={"kid": key})


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.server.answering.wait()
        document = self.server.documents.get(self.path)
        self.send_response(200 if document else 503)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

    def log_message(self, *_):
        pass
