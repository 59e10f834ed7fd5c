"""MinIO, as S3, with one bucket."""

from pathlib import Path

from pyarrow.fs import S3FileSystem

from harness import conda
from harness.process import LOOPBACK, Daemon, responds
from harness.services.base import Service, Stack


class Minio(Service):
    name = "minio"
    access_key = "lakegate"
    secret_key = "minio-secret"
    region = "us-east-1"
    bucket = "warehouse"

    @classmethod
    def install(cls) -> Path:
        return conda.environment("minio", "minio-server==2025.01.20.14.49.07")

    def launch(self, stack: Stack) -> Daemon:
        env = {
            "HOME": str(self.folder),
            "MINIO_ROOT_USER": self.access_key,
            "MINIO_ROOT_PASSWORD": self.secret_key,
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",
            "MINIO_CALLHOME_ENABLE": "off",
            "MINIO_PROMETHEUS_AUTH_TYPE": "public",
        }
        options = ["--address", f"{LOOPBACK}:{self.port}", "--certs-dir", "certs"]
        return Daemon([self.install() / "bin/minio", "server", *options, "data"], self.log, env)

    def ready(self) -> bool:
        return responds(f"{self.url}/minio/health/cluster")

    def prepare(self) -> None:
        self.files().create_dir(self.bucket)

    def files(self) -> S3FileSystem:
        """The store as a file system, whose paths are `bucket/key`."""
        return S3FileSystem(
            access_key=self.access_key,
            secret_key=self.secret_key,
            region=self.region,
            endpoint_override=self.url,
            allow_bucket_creation=True,
        )

    def properties(self) -> dict[str, str]:
        """The catalog properties that reach this store."""
        return {
            "fs.native-s3.enabled": "true",
            "s3.endpoint": self.url,
            "s3.region": self.region,
            "s3.aws-access-key": self.access_key,
            "s3.aws-secret-key": self.secret_key,
            "s3.path-style-access": "true",
        }
