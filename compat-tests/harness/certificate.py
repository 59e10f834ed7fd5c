"""Self-signed certificates for loopback."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from harness.process import LOOPBACK, run


@dataclass(frozen=True)
class Certificate:
    folder: Path

    @property
    def path(self) -> Path:
        return self.folder / "certificate.pem"

    @property
    def key(self) -> Path:
        return self.folder / "key.pem"

    @property
    def key_store(self) -> Path:
        """The key and the certificate in one file."""
        return self.folder / "store.pem"

    def create(self, names: str = f"IP:{LOOPBACK}") -> Self:
        self.folder.mkdir(exist_ok=True)
        subject = ["-subj", "/CN=test", "-addext", f"subjectAltName={names}"]
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        run(["openssl", "req", "-x509", *subject, *key, "-keyout", self.key, "-out", self.path])
        self.key_store.write_text(self.key.read_text() + self.path.read_text())
        return self
