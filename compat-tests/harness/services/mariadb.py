"""MariaDB, from Debian's packages, which are unpacked into the cache and not installed."""

from pathlib import Path

from harness import debian
from harness.process import Command, Daemon, run, unprivileged
from harness.services.base import Stack
from harness.services.mysql import MySql

SERVER = "mariadb-server-core"
SYSTEM_TABLES = ("mysql_system_tables.sql", "mysql_performance_tables.sql")


class MariaDb(MySql):
    name = "mariadb"

    @classmethod
    def install(cls) -> Path:
        return debian.unpacked(cls.name, SERVER)

    def launch(self, stack: Stack) -> Daemon:
        root, data = self.install(), self.folder / "data"
        env = debian.environment(root)
        server: Command = [root / "usr/sbin/mariadbd", "--no-defaults", f"--datadir={data}", f"--basedir={root}/usr"]
        server = [*server, "--character-set-server=utf8mb4", "--innodb-use-native-aio=OFF", "--skip-name-resolve"]
        if not data.exists():
            (data / "mysql").mkdir(parents=True)
            scripts = (next(root.glob(f"usr/share/*/{name}")).read_text() for name in SYSTEM_TABLES)
            bootstrap = self.folder / "bootstrap.sql"
            bootstrap.write_text("USE mysql;\n" + "\n".join(scripts))
            run(["bash", "-c", '"$@" < "$0"', bootstrap, *unprivileged([*server, "--bootstrap"])], env=env)
        return Daemon(unprivileged([*server, *self.options(), "--performance-schema=ON"]), self.log, env)
