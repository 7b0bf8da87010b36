"""MinIO: plain, with TLS, and with encryption."""

import base64
import dataclasses
import secrets
from pathlib import Path

from .base import LOOPBACK, Server, make_certificate


class MinIO(Server):
    program = "minio"
    installed_in = "minio/bin"

    def arguments(self) -> list[str]:
        return ["server", "--quiet", "--address", self.address, "--certs-dir", "certs", "data"]

    def settings(self) -> dict[str, str]:
        return {
            "MINIO_ROOT_USER": self.client.access_key_id,
            "MINIO_ROOT_PASSWORD": self.client.secret_access_key,
            "MINIO_SITE_REGION": self.client.region,
            "MINIO_BROWSER": "off",
            "MINIO_CALLHOME_ENABLE": "off",
            "MINIO_UPDATE": "off",
        }


class SecureMinIO(MinIO):
    """Speaks TLS only, with a certificate that its clients find in AWS_CA_BUNDLE."""

    scheme = "https"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.certificate, _ = make_certificate(folder / "certs", f"IP:{LOOPBACK}")
        self.client = dataclasses.replace(self.client, ca_bundle=str(self.certificate))

    def client_environment(self) -> dict[str, str]:
        return super().client_environment() | {"AWS_CA_BUNDLE": str(self.certificate)}


class EncryptingMinIO(SecureMinIO):
    """Also has a key with which it encrypts the objects that ask for it."""

    key_id = "test-key"
    options = ("sse=kms", f"sse_kms_key_id={key_id}")

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._key = base64.b64encode(secrets.token_bytes(32)).decode()

    def settings(self) -> dict[str, str]:
        return super().settings() | {"MINIO_KMS_SECRET_KEY": f"{self.key_id}:{self._key}"}
