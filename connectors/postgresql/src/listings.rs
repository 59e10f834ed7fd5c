//! The statements that read PostgreSQL's catalog.

use lakegate_relational::{Listings, Query, Spelling};

use crate::ranges::LEAST_PAGES;

const VISIBLE_SCHEMA: &str = "n.nspname <> 'information_schema' AND n.nspname !~ '^pg_(toast|temp_)'";
const READABLE_KIND: &str = "c.relkind IN ('r', 'p', 'v', 'm', 'f')";

/// Every change to a table, a column or its type rewrites that one's row, and so changes the row's `xmin`.
const VERSION: &str = "pg_catalog.concat_ws(' ', c.oid, c.xmin, \
    ARRAY(SELECT pg_catalog.concat(v.xmin, '/', (SELECT xmin FROM pg_catalog.pg_type WHERE oid = v.atttypid)) \
        FROM pg_catalog.pg_attribute v WHERE v.attrelid = c.oid AND v.attnum > 0 ORDER BY v.attnum), \
    ARRAY(SELECT pg_catalog.concat(objsubid, description) FROM pg_catalog.pg_description WHERE objoid = c.oid))";

/// `COPY` cannot fill a view or a table with row security, and passes over rules and `GENERATED ALWAYS`.
const KIND: &str = "CASE WHEN c.relkind = 'f' THEN 'foreign' \
    WHEN c.relkind = 'v' OR c.relrowsecurity OR c.relhasrules \
        OR (SELECT 1 FROM pg_catalog.pg_attribute WHERE attrelid = c.oid AND attidentity = 'a' LIMIT 1) = 1 \
    THEN 'indirect' END";

/// The fields of a table's row, for `c` in `pg_class`. Ranges of pages can be scanned since version 14.
fn table_fields() -> String {
    format!(
        "{VERSION}, {KIND}, \
        (SELECT description FROM pg_catalog.pg_description \
            WHERE objoid = c.oid AND classoid = c.tableoid AND objsubid = 0), \
        CASE WHEN c.relpages >= {LEAST_PAGES} AND c.relkind = 'r' AND c.relam = 2 AND NOT c.relhassubclass \
            AND pg_catalog.has_table_privilege(c.oid, 'SELECT') \
            AND pg_catalog.current_setting('server_version_num')::int >= 140000 THEN 'YES' END"
    )
}

/// Describes each of the columns in `seeds`, which gives a table's id, a position, a name, whether NULL is refused, a
/// collation, a type, its modifier and its dimensions. Each result row starts with `before`.
pub(crate) fn describe(seeds: &str, before: &str) -> String {
    // Each step goes from a domain to its base type, or from an array to its element.
    format!(
        "WITH RECURSIVE steps AS ( \
            SELECT *, declared AS type, false AS in_array, 0 AS depth FROM ({seeds}) \
                AS seeds (relation, place, name, required, own_collation, declared, modifier, dimensions) \
        UNION ALL \
            SELECT relation, place, name, required, own_collation, declared, \
                CASE typtype WHEN 'd' THEN typtypmod ELSE modifier END, greatest(dimensions, typndims), \
                CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END, in_array OR typtype <> 'd', depth + 1 \
            FROM steps JOIN pg_catalog.pg_type t ON t.oid = type \
            WHERE typtype = 'd' OR (NOT in_array AND typcategory = 'A' AND typarray = 0)) \
        SELECT {before} name::text, CASE WHEN required THEN 'NO' ELSE 'YES' END, \
            pg_catalog.col_description(relation, place), \
            (SELECT typname::text FROM pg_catalog.pg_type WHERE oid = declared), \
            (SELECT nspname FROM pg_catalog.pg_namespace WHERE oid = typnamespace), typname, typtype::text, \
            nullif(modifier, -1)::text, CASE WHEN in_array THEN greatest(dimensions, 1)::text END, \
            (SELECT collisdeterministic::text FROM pg_catalog.pg_collation WHERE oid = own_collation), \
            pg_catalog.getdatabaseencoding(), nullif(own_collation, 0)::text \
        FROM (SELECT DISTINCT ON (relation, place) * FROM steps ORDER BY relation, place, depth DESC) AS ends \
            JOIN pg_catalog.pg_type t ON t.oid = type"
    )
}

pub(crate) struct PostgreSqlListings;

impl Listings for PostgreSqlListings {
    fn schemas(&self) -> Query {
        Query::of_text(format!("SELECT nspname FROM pg_catalog.pg_namespace n WHERE {VISIBLE_SCHEMA}"), &[])
    }

    fn tables(&self, schema: &str) -> Query {
        let from = "pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace";
        Query::of_text(format!("SELECT c.relname FROM {from} WHERE n.nspname = $1 AND {READABLE_KIND}"), &[schema])
    }

    fn locate(&self, schema: Spelling<'_>, table: Spelling<'_>) -> Query {
        let sql = format!(
            "SELECT n.nspname, '', '', '', '', '', '' FROM pg_catalog.pg_namespace n \
                WHERE pg_catalog.lower(n.nspname) LIKE $1 AND {VISIBLE_SCHEMA} \
            UNION ALL SELECT $2, c.relname, '0', {} FROM pg_catalog.pg_class c \
                WHERE c.relnamespace = (SELECT oid FROM pg_catalog.pg_namespace WHERE nspname = $2) \
                AND {READABLE_KIND} AND pg_catalog.lower(c.relname) LIKE $3",
            table_fields()
        );
        Query::of_text(sql, &[schema.pattern, schema.exact, table.pattern])
    }

    fn columns(&self, schemas: &str, tables: &str) -> Query {
        let seeds = "SELECT c.oid, attnum::int, attname, attnotnull AND c.relkind <> 'f', attcollation, atttypid, \
            atttypmod, attndims::int \
            FROM chosen c JOIN pg_catalog.pg_attribute ON attrelid = c.oid WHERE attnum > 0 AND NOT attisdropped";
        let sql = format!(
            "WITH chosen AS MATERIALIZED (SELECT n.nspname, c.tableoid, c.xmin, c.* \
                FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace \
                WHERE pg_catalog.lower(n.nspname) LIKE $1 AND {VISIBLE_SCHEMA} \
                AND pg_catalog.lower(c.relname) LIKE $2 AND {READABLE_KIND}) \
            ({}) UNION ALL SELECT nspname, relname, '0', {}{} FROM chosen c",
            describe(
                seeds,
                "(SELECT (SELECT nspname FROM pg_catalog.pg_namespace WHERE oid = relnamespace) \
                    FROM pg_catalog.pg_class WHERE oid = relation), \
                (SELECT relname FROM pg_catalog.pg_class WHERE oid = relation), place::text,"
            ),
            table_fields(),
            ", NULL".repeat(8)
        );
        Query::of_text(sql, &[schemas, tables])
    }
}
