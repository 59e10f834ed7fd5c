//! PostgreSQL's types, and the SQL under which it compares as Trino does.
//!
//! Every column is selected as a built-in type. The driver looks any other up with a second statement, which would
//! wait for ever behind the unread result.

use lakegate_relational::{Dialect, Literal, Mapping, Operands, Record, WideDecimals};
use lakegate_types::Type;

use crate::parameter::Parameter;

/// A table that was never analysed has only the count that its writers kept.
const STATISTICS: &str = "SELECT (SELECT sum(CASE WHEN p.reltuples > 0 THEN p.reltuples::float8 \
                    ELSE pg_catalog.pg_stat_get_live_tuples(p.oid) END) \
                FROM pg_catalog.pg_class p WHERE p.oid IN ( \
                    SELECT relid::oid FROM pg_catalog.pg_partition_tree(c.oid) WHERE isleaf UNION SELECT c.oid) \
                AND (p.relkind IN ('r', 'm') OR (p.relkind = 'f' AND p.reltuples > 0)))::text, \
            s.attname, nullif(s.n_distinct, 0)::text, s.null_frac::text \
        FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace \
            LEFT JOIN pg_catalog.pg_stats s ON s.schemaname = $1 AND s.tablename = $2 \
        WHERE n.nspname = $1 AND c.relname = $2 ORDER BY s.inherited DESC";

// The fields of a column's description, about the type that its steps end at.
const TYPE_SCHEMA: usize = 4;
const TYPE_NAME: usize = 5;
const TYPE_KIND: usize = 6;
const MODIFIER: usize = 7;
const DIMENSIONS: usize = 8;
const DETERMINISTIC: usize = 9;
const ENCODING: usize = 10;

/// The modifiers of text and numeric types count a header of this many bytes.
const MODIFIER_HEADER: u32 = 4;
const MAX_DIMENSIONS: usize = 6;

#[derive(Clone, Copy)]
pub(crate) enum Arrays {
    Typed,
    Json,
    Unsupported,
}

pub(crate) struct PostgreSqlDialect {
    pub arrays: Arrays,
}

impl PostgreSqlDialect {
    /// The mapping of a column that is no array, and the built-in type to cast an array of such values to, if any.
    fn scalar<'a>(
        &self,
        column: &str,
        description: &'a Record,
        decimals: WideDecimals,
    ) -> Option<(Mapping, Option<&'a str>)> {
        let (schema, name) = (description.text(TYPE_SCHEMA), description.text(TYPE_NAME));
        let cast = |mapping: Mapping, to| Some((mapping.selecting(format!("{column}::{to}")), Some(to)));
        let exact_text = || text(Type::VARCHAR, &format!("{column}::text"), description, false);
        match (schema, name) {
            _ if description.text(TYPE_KIND) == "e" => cast(exact_text(), "text"),
            ("pg_catalog", "money" | "char") => cast(Mapping::opaque(Type::VARCHAR, column), "text"),
            ("pg_catalog", "oid") => cast(Mapping::ordered(Type::Bigint, &format!("{column}::int8")), "int8"),
            ("pg_catalog", "bit") if description.text(MODIFIER) == "1" => {
                Some((Mapping::ordered(Type::Boolean, &format!("({column} = B'1')")), None))
            }
            ("pg_catalog", _) => Some((built_in(column, description, decimals)?, Some(name))),
            _ if description.text(TYPE_KIND) != "b" => None,
            (_, "citext") => {
                let indexed = Operands::wrapping(column, "", format!("::{}.citext", self.quote(schema)));
                cast(Mapping { indexed_equality: Some(indexed), ..exact_text() }, "text")
            }
            (_, "hstore") => {
                let mapping = Mapping::opaque(Type::map(Type::VARCHAR, Type::VARCHAR), column);
                Some((mapping.selecting(format!("{}.hstore_to_array({column})", self.quote(schema))), None))
            }
            (_, "vector") => {
                Some((Mapping::opaque(Type::array(Type::Real), column).selecting(format!("{column}::real[]")), None))
            }
            _ => None,
        }
    }
}

fn built_in(column: &str, description: &Record, decimals: WideDecimals) -> Option<Mapping> {
    let ordered = |ty| Mapping::ordered(ty, column);
    let size = description.number::<u32>(MODIFIER).and_then(|modifier| modifier.checked_sub(MODIFIER_HEADER));
    let precision = description.number(MODIFIER).unwrap_or(6);
    let deterministic = description.text(DETERMINISTIC) == "true";
    Some(match description.text(TYPE_NAME) {
        "bool" => ordered(Type::Boolean),
        "int2" => ordered(Type::Smallint),
        "int4" => ordered(Type::Integer),
        "int8" => ordered(Type::Bigint),
        "float4" => Mapping { nan: Some("'NaN'"), ..ordered(Type::Real) },
        "float8" => Mapping { nan: Some("'NaN'"), ..ordered(Type::Double) },
        "numeric" => {
            // The scale is a signed number in the lowest 11 bits.
            let declared = size.map(|bits| ((bits >> 16) as i32, ((bits & 0x7ff) ^ 0x400) as i32 - 0x400));
            let mapping = decimals.map(declared, column)?.fallible();
            Mapping { nan: mapping.ty.has_nan().then_some("'NaN'"), ..mapping }
        }
        "text" | "name" | "varchar" => text(Type::Varchar(size), column, description, deterministic),
        "bpchar" => match size {
            // A `char` sorts and matches as if padded.
            Some(length @ ..=Type::MAX_CHAR_LENGTH) => {
                Mapping { order: None, like: None, ..text(Type::Char(length), column, description, deterministic) }
            }
            _ => Mapping::opaque(Type::Varchar(size), column),
        },
        "bytea" => ordered(Type::Varbinary),
        "uuid" => ordered(Type::Uuid),
        "json" | "jsonb" => Mapping::opaque(Type::Json, column),
        "date" => ordered(Type::Date).fallible(),
        "timestamp" => ordered(Type::Timestamp(precision)).fallible(),
        "timestamptz" => ordered(Type::TimestampTz(precision)).fallible(),
        "time" => {
            let last = format!("23:59:59.{:0<6}", "9".repeat(precision.into()));
            let as_read = format!("CASE WHEN {column} = '24:00:00' THEN '{last}' ELSE {column} END");
            Mapping::opaque(Type::Time(precision), column).compared_as(Operands::plain(as_read))
        }
        "timetz" => Mapping::opaque(Type::TimeTz(precision), column),
        _ => return None,
    })
}

/// Under a deterministic collation, texts are equal only if their bytes are. Only "C" also orders them so.
fn text(ty: Type, column: &str, description: &Record, deterministic: bool) -> Mapping {
    let (own, bytes) = (Operands::plain(column), Operands::plain(format!("{column} COLLATE \"C\"")));
    let exact = if deterministic { &own } else { &bytes };
    Mapping {
        equality: Some(exact.clone()),
        like: Some(exact.clone()),
        indexed_equality: (description.text(DETERMINISTIC) == "false").then_some(own),
        order: Some(bytes),
        ascii_only: description.text(ENCODING) != "UTF8",
        ..Mapping::opaque(ty, column)
    }
}

impl Dialect for PostgreSqlDialect {
    fn quote(&self, name: &str) -> String {
        format!("\"{}\"", name.replace('"', "\"\""))
    }

    fn placeholder(&self, number: usize) -> String {
        format!("${number}")
    }

    fn can_bind(&self, literal: &Literal) -> bool {
        Parameter::new(literal).is_ok()
    }

    fn statistics_query(&self) -> &'static str {
        STATISTICS
    }

    fn map(&self, column: &str, description: &Record, decimals: WideDecimals) -> Option<Mapping> {
        let scalar = self.scalar(column, description, decimals);
        let (ty, select) = match (description.number::<usize>(DIMENSIONS), self.arrays) {
            (None, _) => return Some(scalar?.0),
            (Some(_), Arrays::Unsupported) => return None,
            (Some(_), Arrays::Json) => (Type::Json, format!("pg_catalog.to_json({column})")),
            (Some(dimensions), Arrays::Typed) => {
                let (element, wire) = scalar?;
                let ty = (0..dimensions.min(MAX_DIMENSIONS)).fold(element.ty, |ty, _| Type::array(ty));
                (ty, format!("{column}::pg_catalog.{}[]", self.quote(wire?)))
            }
        };
        Some(Mapping::opaque(ty, column).selecting(select))
    }

    /// A cast to `text` is not always the type's own output, and `IS NULL` is true for a row of NULLs.
    fn as_text(&self, column: &str, _description: &Record) -> String {
        format!("CASE WHEN pg_catalog.num_nulls({column}) = 0 THEN pg_catalog.concat({column}) END")
    }
}
