"""moto, the mock of AWS that many projects test with."""

from .base import LOOPBACK, Server


class Moto(Server):
    program = "moto_server"
    installed_in = "moto/bin"
    lacks = ("authentication", "complete_if_match", "upload_checks")

    def arguments(self) -> list[str]:
        return ["--host", LOOPBACK, "--port", str(self.port)]

    def settings(self) -> dict[str, str]:
        return {"TMPDIR": str(self.folder)}
