"""One schema on a MySQL, MariaDB or PostgreSQL server, for suites that run on each."""

from dataclasses import dataclass

import pytest

from harness.services import MariaDb, MySql, PostgreSql

MYSQL_KINDS = [pytest.param(MySql, id="mysql"), pytest.param(MariaDb, id="mariadb", marks=pytest.mark.slow)]
KINDS = [*MYSQL_KINDS, pytest.param(PostgreSql, id="postgresql")]


def quoted(text):
    return "'" + str(text).replace("'", "''") + "'"


@dataclass
class Source:
    service: MySql | PostgreSql
    database: str

    @classmethod
    def recreated(cls, service, database):
        source = cls(service, database)
        service.recreate_database(database)
        if not source.is_mysql:
            source.execute(f"CREATE SCHEMA {database}; ALTER DATABASE {database} SET search_path = {database}")
        return source

    @property
    def is_mysql(self):
        return isinstance(self.service, MySql)

    def quote(self, name):
        mark = "`" if self.is_mysql else '"'
        return mark + name.replace(mark, mark * 2) + mark

    def execute(self, script):
        return self.service.execute(script, self.database)

    def insert(self, table, rows):
        marks = ", ".join(["%s"] * len(rows[0]))
        with self.service.connect(self.database) as connection:
            connection.cursor().executemany(f"INSERT INTO {self.quote(table)} VALUES ({marks})", rows)

    def catalog(self, parameters="", port=None, **properties):
        catalog = self.service.catalog() if self.is_mysql else self.service.catalog(self.database)
        url = catalog["connection-url"].replace(f":{self.service.port}", f":{port or self.service.port}")
        return catalog | {"connection-url": url + parameters} | properties

    def tables(self):
        listing = f"SELECT table_name FROM information_schema.tables WHERE table_schema = '{self.database}'"
        return {name for (name,) in self.execute(listing)}

    def running(self, table):
        """The ids of the connections that are reading `table`."""
        if self.is_mysql:
            active = [(row[0], row[7]) for row in self.execute("SHOW FULL PROCESSLIST") if row[4] != "Sleep"]
        else:
            active = self.execute("SELECT pid, query FROM pg_stat_activity WHERE state = 'active'")
        return [id for id, text in active if f"FROM {self.quote(self.database)}.{self.quote(table)}" in (text or "")]
