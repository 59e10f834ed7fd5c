"""MariaDB, from Debian's packages, which are unpacked into the cache and not installed."""

from pathlib import Path

from harness.cache import cached
from harness.process import Command, Daemon, run, unprivileged
from harness.services.base import Stack
from harness.services.mysql import MySql

SERVER = "mariadb-server-core"
SYSTEM_TABLES = ("mysql_system_tables.sql", "mysql_performance_tables.sql")


class MariaDb(MySql):
    name = "mariadb"

    @classmethod
    def install(cls) -> Path:
        def unpack(folder: Path) -> None:
            # Package lists of its own, since the system's may be missing or old.
            (folder / "lists/partial").mkdir(parents=True)
            apt: Command = ["apt-get", f"-oDir::State::Lists={folder}/lists", f"-oDir::Cache={folder}/lists"]
            run([*apt, "update"])
            plan = run([*apt, "install", "--simulate", "--no-install-recommends", SERVER]).splitlines()
            missing = {line.split()[1] for line in plan if line.startswith("Inst ")}
            run([*apt, "download", *missing | {SERVER}], cwd=folder)
            for package in folder.glob("*.deb"):
                run(["dpkg-deb", "--extract", package, folder])
                package.unlink()

        return cached(cls.name, SERVER, unpack)

    def launch(self, stack: Stack) -> Daemon:
        root, data = self.install(), self.folder / "data"
        env = {"LD_LIBRARY_PATH": ":".join(map(str, root.glob("**/lib/*-linux-gnu")))}
        server: Command = [root / "usr/sbin/mariadbd", "--no-defaults", f"--datadir={data}", f"--basedir={root}/usr"]
        server = [*server, "--character-set-server=utf8mb4", "--innodb-use-native-aio=OFF", "--skip-name-resolve"]
        if not data.exists():
            (data / "mysql").mkdir(parents=True)
            scripts = (next(root.glob(f"usr/share/*/{name}")).read_text() for name in SYSTEM_TABLES)
            bootstrap = self.folder / "bootstrap.sql"
            bootstrap.write_text("USE mysql;\n" + "\n".join(scripts))
            run(["bash", "-c", '"$@" < "$0"', bootstrap, *unprivileged([*server, "--bootstrap"])], env=env)
        return Daemon(unprivileged([*server, *self.options(), "--performance-schema=ON"]), self.log, env)
