"""SeaweedFS, with its master, volume server, filer and gateway in one process."""

import json
from pathlib import Path

from .base import LOOPBACK, Server


class SeaweedFS(Server):
    program = "weed"
    installed_in = "weed/bin"
    inner_port_count = 7
    lacks = ("prompt_folders", "backslashes")

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        keys = {"accessKey": self.client.access_key_id, "secretKey": self.client.secret_access_key}
        identity = {"name": "test", "actions": ["Admin"], "credentials": [keys]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        (folder / "data").mkdir()

    def arguments(self) -> list[str]:
        ports = iter([self.port, *self.inner_ports])
        return [
            "server",
            "-dir=data",
            f"-ip={LOOPBACK}",
            f"-ip.bind={LOOPBACK}",
            *(
                f"-{service}.{flag}={next(ports)}"
                for service in ("s3", "master", "volume", "filer")
                for flag in ("port", "port.grpc")
            ),
            "-master.peers=none",
            "-master.telemetry=false",
            "-master.volumeSizeLimitMB=1024",
            "-volume.max=64",
            "-filer",
            "-filer.localSocket=filer.sock",
            "-s3",
            "-s3.config=s3.json",
            "-s3.localSocket=s3.sock",
            "-s3.port.iceberg=0",
        ]

    def settings(self) -> dict[str, str]:
        return {"TMPDIR": str(self.folder)}

    def start(self) -> None:
        super().start()
        # For its first 15 seconds, a master makes one volume and then holds up further writes.
        for _ in range(2):
            self.client.put("ready", bytes(1024))
        self.client.delete("ready")

    def stop(self) -> None:
        super().stop()
        # SeaweedFS always puts these sockets in /tmp, and a kill leaves them there.
        for port in self.inner_ports:
            for leftover in Path("/tmp").glob(f"seaweedfs-*-grpc-{port}.sock"):
                leftover.unlink()
