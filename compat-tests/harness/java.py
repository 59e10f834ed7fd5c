"""A JDK, and artifacts from Maven's default repository."""

import ssl
import tempfile
import warnings
from pathlib import Path

import certifi
from cryptography import x509
from cryptography.hazmat.primitives.serialization import BestAvailableEncryption, pkcs12
from filelock import FileLock

from harness import conda
from harness.cache import CACHE, cached
from harness.process import run

JDK = "openjdk==25.0.2"
SQLITE_DRIVER = "org.xerial:sqlite-jdbc:3.50.3.0"
MAVEN_REPOSITORY = CACHE / "maven"
SOURCES = Path(__file__).with_name("java_sources")
# Small test servers and clients start sooner, and idle more quietly, with these.
LIGHT_JVM = ("-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")


def _prefix() -> Path:
    return conda.environment("java", JDK, "maven==3.9.16")


def java() -> Path:
    return _prefix() / "lib/jvm/bin/java"


def artifacts(name: str, *coordinates: str, transitive: bool = False) -> Path:
    """A cached folder with the given artifacts in it."""
    return cached(name, (coordinates, transitive), lambda folder: download(folder, *coordinates, transitive=transitive))


def download(folder: Path, *coordinates: str, transitive: bool = False) -> None:
    """Copies artifacts, each named `group:artifact:version[:type[:classifier]]`, into `folder`."""
    prefix = _prefix()
    with tempfile.TemporaryDirectory() as scratch, FileLock(f"{MAVEN_REPOSITORY}.lock"):
        project, trust_store = Path(scratch, "pom.xml"), Path(scratch, "trust.p12")
        project.write_text(_project(coordinates, transitive))
        trust_store.write_bytes(_trust_store(b"public"))
        run(
            [
                prefix / "bin/mvn",
                "--batch-mode",
                "--quiet",
                "--strict-checksums",
                f"--file={project}",
                f"-Dmaven.repo.local={MAVEN_REPOSITORY}",
                f"-DoutputDirectory={folder}",
                f"-Djavax.net.ssl.trustStore={trust_store}",
                "-Djavax.net.ssl.trustStorePassword=public",
                "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies",
            ],
            env={"JAVA_HOME": str(prefix / "lib/jvm")},
        )


def _project(coordinates: tuple[str, ...], transitive: bool) -> str:
    alone = "<exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>"
    tags = ("groupId", "artifactId", "version", "type", "classifier")
    dependencies = ""
    for coordinate in coordinates:
        fields = "".join(f"<{tag}>{part}</{tag}>" for tag, part in zip(tags, coordinate.split(":"), strict=False))
        dependencies += f"<dependency>{fields}{'' if transitive else alone}</dependency>"
    return (
        "<project><modelVersion>4.0.0</modelVersion><groupId>lakegate</groupId><artifactId>download</artifactId>"
        f"<version>0</version><dependencies>{dependencies}</dependencies></project>"
    )


def _trust_store(password: bytes) -> bytes:
    """The machine's certificate authorities, which a downloaded JDK does not read by itself."""
    bundle = Path(ssl.get_default_verify_paths().cafile or certifi.where())
    # Some old root certificates have serial numbers that the library warns about.
    with warnings.catch_warnings(action="ignore"):
        certificates = x509.load_pem_x509_certificates(bundle.read_bytes())
    authorities = [pkcs12.PKCS12Certificate(certificate, None) for certificate in certificates]
    return pkcs12.serialize_java_truststore(authorities, BestAvailableEncryption(password))
