"""The Versity gateway, before a local folder whose file system has extended attributes."""

from pathlib import Path

from .base import Server


class VersityGW(Server):
    program = "versitygw"
    installed_in = "versitygw/bin"
    lacks = ("signature_v2",)

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        (folder / "data").mkdir()

    def arguments(self) -> list[str]:
        return ["--port", self.address, "--quiet", "posix", str(self.folder / "data")]

    def settings(self) -> dict[str, str]:
        return {
            "ROOT_ACCESS_KEY_ID": self.client.access_key_id,
            "ROOT_SECRET_ACCESS_KEY": self.client.secret_access_key,
        }
