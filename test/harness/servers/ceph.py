"""Ceph's gateway, before one monitor and one OSD that keeps its objects in memory."""

import uuid
from pathlib import Path

from .base import LOOPBACK, TOOLS, Server

UNPACKED = TOOLS / "ceph"


def unpacked_libraries() -> Path | None:
    """The folder of libraries that ci/setup unpacked, unless the system's Ceph is in use."""
    return next((each.parent for each in UNPACKED.glob("usr/lib/*/rados-classes")), None)


class Ceph(Server):
    """Runs no manager, which is the daemon that can send telemetry."""

    program = "radosgw"
    installed_in = "ceph/usr/bin"
    # The monitor's. The OSD finds free ones for itself.
    inner_port_count = 1
    lacks = ("complete_if_match", "complete_if_none_match", "spare_parts")

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._cluster_id = str(uuid.uuid4())
        self._monitor = f"[v2:{LOOPBACK}:{self.inner_ports[0]}]"
        lines = [f"{name} = {value}\n" for name, value in self._configuration().items()]
        (folder / "ceph.conf").write_text("".join(["[global]\n", *lines]))
        (folder / "osd").mkdir()

    def _configuration(self) -> dict[str, object]:
        configuration = {
            "fsid": self._cluster_id,
            "mon_host": self._monitor,
            "public_addr": LOOPBACK,
            "cluster_addr": LOOPBACK,
            # By default, each reply with a body waits 40 ms for an acknowledgement of its head.
            "rgw_frontends": f"beast endpoint={self.address} tcp_nodelay=1",
            "debug_rgw": 0,
            "auth_cluster_required": "none",
            "auth_service_required": "none",
            "auth_client_required": "none",
            "ms_mon_client_mode": "crc",
            # The monitor would refuse to start on a disk that is 95% full.
            "mon_data_avail_crit": 0,
            "osd_pool_default_size": 1,
            "osd_pool_default_pg_num": 1,
            "osd_pool_default_pgp_num": 1,
            "osd_pool_default_pg_autoscale_mode": "off",
            "osd_crush_chooseleaf_type": 0,
            "osd_objectstore": "memstore",
            "memstore_device_bytes": 8 << 30,
            "osd_class_load_list": "*",
            "osd_class_default_list": "*",
            "run_dir": self.folder,
            "crash_dir": self.folder,
            "mon_data": self.folder / "mon",
            "osd_data": self.folder / "osd",
            "rgw_data": self.folder,
            "keyring": "/dev/null",
            "admin_socket": "",
            "log_file": self._log_path,
            "mon_cluster_log_file": self._log_path,
        }
        if libraries := unpacked_libraries():
            configuration |= {
                "plugin_dir": libraries / "ceph",
                "erasure_code_dir": libraries / "ceph/erasure-code",
                "osd_class_dir": libraries / "rados-classes",
            }
        return configuration

    def arguments(self) -> list[str]:
        return ["--name=client.rgw", "--foreground"]

    def settings(self) -> dict[str, str]:
        settings = {"CEPH_CONF": str(self.folder / "ceph.conf")}
        if libraries := unpacked_libraries():
            folders = [libraries, libraries / "ceph", UNPACKED / "lib" / libraries.name]
            settings["LD_LIBRARY_PATH"] = ":".join(map(str, folders))
        return settings

    def start(self) -> None:
        monitor, osd = ("ceph-mon", "--id=a"), ("ceph-osd", "--id=0")
        members = ["--addv", "a", self._monitor, "--fsid", self._cluster_id]
        self._run("monmaptool", "--create", *members, "monmap")
        self._run(*monitor, "--mkfs", "--monmap=monmap")
        self._launch(*monitor, "--foreground")
        self._run(*osd, "--mkfs", f"--osd-uuid={uuid.uuid4()}")
        self._launch(*osd, "--foreground")

        user = ["--uid=test", "--display-name=test", f"--access-key={self.client.access_key_id}"]
        user.append(f"--secret={self.client.secret_access_key}")
        self._run("radosgw-admin", "user", "create", *user)
        super().start()
