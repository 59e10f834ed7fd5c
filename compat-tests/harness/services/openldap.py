"""OpenLDAP over TLS, with a few people and every operation logged. conda-forge's build has no server."""

import socket
from pathlib import Path

from harness import debian
from harness.certificate import Certificate
from harness.process import LOOPBACK, Daemon, run
from harness.services.base import Service, Stack

BASE = "dc=example,dc=com"
PEOPLE = [("alice", "staff", "analyst"), ("bob", "staff", "cook"), ("carol", "guests", "analyst")]
"""Each one's `uid`, `ou` and `title`. The password is the `uid` and `-secret`."""
ODD_NAME = "o'hara, (jo)*"
"""One more analyst on the staff."""


class OpenLdap(Service):
    name = "openldap"
    user = f"cn=service,{BASE}"
    password = "service-secret"

    @classmethod
    def install(cls) -> Path:
        return debian.unpacked(cls.name, "slapd")

    @property
    def url(self) -> str:
        return f"ldaps://{LOOPBACK}:{self.port}"

    @property
    def certificate(self) -> Certificate:
        return Certificate(self.folder)

    def launch(self, stack: Stack) -> Daemon:
        root, config = self.install(), self.folder / "slapd.conf"
        server, env = root / "usr/sbin/slapd", debian.environment(root)
        if not config.exists():
            self.certificate.create()
            (self.folder / "data").mkdir()
            settings = [
                *(f"include {root}/etc/ldap/schema/{name}.schema" for name in ("core", "cosine", "inetorgperson")),
                f"TLSCertificateFile {self.certificate.path}",
                f"TLSCertificateKeyFile {self.certificate.key}",
                # As Active Directory does, it takes a name with an empty password for an anonymous bind.
                "allow bind_anon_dn",
                "database ldif",
                f"directory {self.folder}/data",
                f'suffix "{BASE}"',
                f'rootdn "{self.user}"',
                f"rootpw {self.password}",
            ]
            config.write_text("\n".join(settings) + "\n")
            (self.folder / "entries.ldif").write_text(_entries())
            run([server, "-T", "add", "-f", config, "-l", self.folder / "entries.ldif"], env=env)
        return Daemon([server, "-f", config, "-h", self.url, "-d", "stats"], self.log, env)

    def ready(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, self.port)) == 0


def _entries() -> str:
    entries = [f"dn: {BASE}\nobjectClass: domain\ndc: example"]
    entries += [f"dn: ou={unit},{BASE}\nobjectClass: organizationalUnit\nou: {unit}" for unit in ("staff", "guests")]
    for uid, unit, title in [*PEOPLE, (ODD_NAME, "staff", "analyst")]:
        escaped = uid.replace(",", "\\,")
        attributes = f"uid: {uid}\ncn: {uid}\nsn: {uid}\ntitle: {title}\nuserPassword: {uid}-secret"
        entries.append(f"dn: uid={escaped},ou={unit},{BASE}\nobjectClass: inetOrgPerson\n{attributes}")
    return "\n\n".join(entries) + "\n"
