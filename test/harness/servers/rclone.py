"""`rclone serve s3`, before a local folder."""

from pathlib import Path

from .base import Server


class Rclone(Server):
    program = "rclone"
    installed_in = "rclone/bin"
    lacks = (
        "atomic_put",
        "conditional_writes",
        "exact_deletes",
        "folder_markers",
        "part_copy",
        "signature_v2",
    )
    options = ("single_writer=true",)

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        (folder / "data").mkdir()

    def arguments(self) -> list[str]:
        keys = f"{self.client.access_key_id},{self.client.secret_access_key}"
        return ["serve", "s3", f"--addr={self.address}", f"--auth-key={keys}", "data"]

    def settings(self) -> dict[str, str]:
        return {"RCLONE_CONFIG": "rclone.conf", "RCLONE_CACHE_DIR": "cache"}
