"""Garage, as a cluster of one node."""

import dataclasses
import secrets
from pathlib import Path

from .base import LOOPBACK, Server, ServerError


class Garage(Server):
    program = "garage"
    installed_in = "garage/bin"
    inner_port_count = 1
    lacks = ("conditional_writes", "signature_v2")
    options = ("single_writer=true",)

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        # Garage takes keys of this form only.
        self.client = dataclasses.replace(
            self.client,
            access_key_id=f"GK{secrets.token_hex(12)}",
            secret_access_key=secrets.token_hex(32),
        )
        (folder / "garage.toml").write_text(f"""
            metadata_dir = "metadata"
            data_dir = "data"
            replication_factor = 1
            compression_level = "none"
            rpc_bind_addr = "{LOOPBACK}:{self.inner_ports[0]}"
            rpc_public_addr = "{LOOPBACK}:{self.inner_ports[0]}"
            rpc_secret = "{secrets.token_hex(32)}"
            [s3_api]
            s3_region = "{self.client.region}"
            api_bind_addr = "{self.address}"
        """)
        self._set_up = False

    def arguments(self) -> list[str]:
        return ["server"]

    def settings(self) -> dict[str, str]:
        return {"GARAGE_CONFIG_FILE": "garage.toml", "RUST_LOG": "warn"}

    def _administer(self, *arguments: str) -> str:
        return self._run(self.program, *arguments)

    def _ensure_bucket(self) -> Exception | None:
        """A new node stores nothing until it has a place in a layout, and knows no key."""
        if not self._set_up:
            try:
                self._administer("status")
            except ServerError as fault:
                return fault
            node = self._administer("node", "id", "--quiet").partition("@")[0]
            key = self.client.access_key_id
            self._administer("layout", "assign", "--zone=test", "--capacity=10G", node)
            self._administer("layout", "apply", "--version=1")
            self._administer("key", "import", "--yes", key, self.client.secret_access_key)
            self._administer("key", "allow", "--create-bucket", key)
            self._set_up = True
        return super()._ensure_bucket()
