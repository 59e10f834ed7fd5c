"""Servers that ask for credentials, and the credentials."""

import base64
import hashlib
import hmac
import json

import requests
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, padding, utils
from trino.auth import BasicAuthentication

from harness.certificate import Certificate
from harness.client import Client
from harness.etc import write_properties
from harness.process import LOOPBACK, free_port

TYPE = "http-server.authentication.type"
JWT = "http-server.authentication.jwt"
PASSWORD_FILE = {"password-authenticator.name": "file", "file.password-file": "etc/password.db"}


class Secured:
    """A server with TLS. `files` go in its `etc/`, each as text or as properties."""

    def __init__(self, lakegate, folder, config, files):
        self.certificate, self.port = Certificate(folder / "tls").create(), free_port()
        self.url = f"https://{LOOPBACK}:{self.port}"
        self.etc = folder / "etc"
        self.etc.mkdir(exist_ok=True)
        for name, content in files.items():
            if isinstance(content, dict):
                write_properties(self.etc / name, content)
            else:
                (self.etc / name).write_text(content)
        tls = {
            "node.bind-ip": LOOPBACK,
            "http-server.https.enabled": "true",
            "http-server.https.port": str(self.port),
            "http-server.https.keystore.path": str(self.certificate.key_store),
        }
        self.server = lakegate(config=tls | config, folder=folder)

    def client(self, name=None, **options):
        """Signed in as `name`, with the password that `password_line` gives by default."""
        options = {"auth": name and BasicAuthentication(name, f"{name}-secret"), "user": name} | options
        client = Client(self.port, http_scheme="https", verify=str(self.certificate.path), **options)
        # Otherwise a bundle that the environment names wins over `verify`.
        client.connection._http_session.trust_env = False
        return client

    def request(self, method, path, name=None, **options):
        options = {"auth": name and (name, f"{name}-secret")} | options
        return requests.request(method, self.url + path, verify=self.certificate.path, timeout=60, **options)

    def sign_in(self, name, password):
        return self.request("GET", "/v1/query", auth=(name, password))

    def present(self, token):
        return self.request("GET", "/v1/query", headers={"Authorization": f"Bearer {token}"})


def password_line(name, password=None, digest="sha256"):
    salt = name.encode() + b"salt"
    derived = hashlib.pbkdf2_hmac(digest, (password or f"{name}-secret").encode(), salt, 1000, 32)
    return f"{name}:1000:{salt.hex()}:{derived.hex()}\n"


def url_safe(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def public_pem(key):
    encoding, layout = serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
    return key.public_key().public_bytes(encoding, layout).decode()


def token(key, algorithm, claims, **header):
    message = ".".join(url_safe(json.dumps(part).encode()) for part in ({"alg": algorithm} | header, claims)).encode()
    match algorithm:
        case "RS256":
            signature = key.sign(message, padding.PKCS1v15(), hashes.SHA256())
        case "ES256":
            numbers = utils.decode_dss_signature(key.sign(message, ec.ECDSA(hashes.SHA256())))
            signature = b"".join(number.to_bytes(32) for number in numbers)
        case "HS256":
            signature = hmac.digest(key, message, "sha256")
        case _:
            signature = b""
    return f"{message.decode()}.{url_safe(signature)}"
