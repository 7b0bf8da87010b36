"""A stand-in for the portal and the OIDC service of IAM Identity Center, and a case around it."""

import hashlib
import json
import threading
import time
import uuid
from datetime import datetime, timezone
from pathlib import Path

from issuers import CloudCase
from proxy import Reply

ACCOUNT, ROLE_NAME, START_URL = "123456789012", "Writer+Ops", "https://example.invalid/start"
ROLE_LINES = f"sso_account_id = {ACCOUNT}\nsso_role_name = {ROLE_NAME}\n"
PORTAL_LINES = f"sso_start_url = {START_URL}\nsso_region = eu-west-2\n"
WITH_SESSION = f"[profile work]\n{ROLE_LINES}sso_session = firm\n[sso-session firm]\n{PORTAL_LINES}"
WITHOUT_SESSION = f"[profile work]\n{ROLE_LINES}{PORTAL_LINES}"


def from_now(seconds):
    return datetime.fromtimestamp(time.time() + seconds, timezone.utc).strftime("%FT%TZ")


def token_file(login):
    """Relative to the home folder."""
    return f".aws/sso/cache/{hashlib.sha1(login.encode()).hexdigest()}.json"


def json_reply(status, members, error_type=None):
    headers = [("x-amzn-ErrorType", error_type)] if error_type else []
    return Reply(status, headers, json.dumps(members).encode())


class SsoCase(CloudCase):
    def setUp(self):
        super().setUp()
        self.access_tokens = set()  # Those that the portal accepts.
        self.refresh_token = None  # Good for one use.
        self.lock = threading.Lock()
        self.portal = self.serve(self.as_portal)
        self.oidc = self.serve(self.as_oidc)

    def environment(self, variables):
        stand_ins = {
            "AWS_ENDPOINT_URL_SSO": self.portal.url,
            "AWS_ENDPOINT_URL_SSO_OIDC": self.oidc.url,
        }
        return super().environment(variables) | stand_ins

    def work(self, config=WITH_SESSION):
        return self.profiles(config) | {"AWS_PROFILE": "work"}

    def grant(self):
        access, self.refresh_token = (f"hidden{uuid.uuid4().hex}" for _ in range(2))
        self.access_tokens.add(access)
        return {"accessToken": access, "refreshToken": self.refresh_token}

    def sign_in(self, life_s=3600, login="firm", **members):
        """Do as `aws sso login` does, and give the token's file. None leaves a member out."""
        token = self.grant() | {
            "startUrl": START_URL,
            "region": "eu-west-2",
            "expiresAt": from_now(life_s),
            "clientId": "client",
            "clientSecret": "hidden-client-secret",
            "registrationExpiresAt": from_now(86400),
        }
        if life_s <= 0:
            self.access_tokens.remove(token["accessToken"])
        kept = {name: value for name, value in (token | members).items() if value is not None}
        return Path(self.file(token_file(login), json.dumps(kept)))

    def as_portal(self, exchange):
        request = exchange.entry
        asked = (request.method, request.target.partition("?")[0], request.header("authorization"))
        if asked != ("GET", "/federation/credentials", None):
            reply = Reply(404)
        elif request.header("x-amz-sso_bearer_token") not in self.access_tokens:
            message = {"message": "Session token not found or invalid"}
            reply = json_reply(401, message, "UnauthorizedException")
        elif request.query != {"account_id": ACCOUNT, "role_name": ROLE_NAME}:
            reply = json_reply(403, {"message": "No access"}, "ForbiddenException")
        else:
            keys = self.issue()
            role = {"accessKeyId": keys.id, "secretAccessKey": keys.secret}
            role |= {"sessionToken": keys.token, "expiration": int(keys.expires_s * 1000)}
            reply = json_reply(200, {"roleCredentials": role})
        exchange.answer(reply)

    def as_oidc(self, exchange):
        header = exchange.entry.header
        asked = (exchange.command, exchange.path, header("content-type"), header("authorization"))
        grant = json.loads(exchange.read_body())
        expected = {"grantType": "refresh_token", "clientId": "client"}
        expected |= {"clientSecret": "hidden-client-secret"}
        with self.lock:
            if asked != ("POST", "/token", "application/json", None):
                reply = Reply(404)
            elif grant != expected | {"refreshToken": self.refresh_token}:
                reply = json_reply(400, {"error": "invalid_grant"}, "InvalidGrantException")
            else:
                reply = json_reply(200, self.grant() | {"expiresIn": 3600, "tokenType": "Bearer"})
        exchange.answer(reply)

    def assert_kept_secret(self, message="", *more):
        super().assert_kept_secret(message, "hidden", *more)
