"""A stand-in for STS's GetSessionToken. Its keys come from MinIO, which therefore checks them."""

import json
import re
import time
from datetime import datetime, timezone
from urllib.parse import parse_qsl

import s3
from proxy import Proxy, Reply

PREFIX = "security.delegation.token.provider"
ALLOW_ALL = {
    "Version": "2012-10-17",
    "Statement": [{"Effect": "Allow", "Action": "s3:*", "Resource": "arn:aws:s3:::*"}],
}
NAMES = ("AccessKeyId", "SecretAccessKey", "SessionToken")


def signer(request):
    return re.search(r"Credential=([^/]+)/", request.header("authorization"))[1]


def token_settings(service, access_key):
    values = {"region": "us-east-1", "access-key": access_key, "secret-key": "lasting-secret"}
    return {f"{PREFIX}.{service}.{name}": value for name, value in values.items()}


class TokenIssuer(Proxy):
    """It also assumes roles, for whoever asks."""

    def __init__(self, life_s=3600):
        super().__init__(self.issue)
        self.life_s = life_s
        self.grants = {}  # For each access key id that it gave out, the action and who asked.
        self.settings = {
            "security.delegation.tokens.enabled": "true",
            "ckpt.sts_endpoint": self.url,
        }

    def issue(self, exchange):
        action = dict(parse_qsl(exchange.read_body().decode()))["Action"]
        keys = s3.Client.from_environment().assume_role(json.dumps(ALLOW_ALL))
        fields = dict(zip(NAMES, keys.values(), strict=True))
        expiry = datetime.fromtimestamp(time.time() + self.life_s, timezone.utc)
        fields["Expiration"] = expiry.isoformat().replace("+00:00", "Z")
        self.grants[fields["AccessKeyId"]] = (action, signer(exchange.entry))
        members = "".join(f"<{name}>{value}</{name}>" for name, value in fields.items())
        result = f"<{action}Result><Credentials>{members}</Credentials></{action}Result>"
        exchange.answer(Reply(200, [], f"<{action}Response>{result}</{action}Response>".encode()))

    def lineage(self, key_id):
        """Such as "AssumeRole GetSessionToken alice", or just the id if it was not issued here."""
        if key_id not in self.grants:
            return key_id
        action, asker = self.grants[key_id]
        return f"{action} {self.lineage(asker)}"
