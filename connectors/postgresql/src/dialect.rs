//! PostgreSQL's types, and the SQL under which it compares as Trino does.
//!
//! Every column is selected as a built-in type. The driver looks any other up with a second statement, which would
//! wait for ever behind the unread result.

use lakegate_relational::{Dialect, Literal, Mapping, Operands, Query, Record, Syntax, VALUE, WideDecimals};
use lakegate_types::Type;

use crate::parameter::Parameter;

/// A table may have grown since it was analysed. One that never was has the count that its writers kept, or its size.
const STATISTICS: &str = "SELECT (SELECT sum(CASE WHEN p.reltuples > 0 THEN p.reltuples::float8 * greatest(1, \
                        pg_catalog.pg_relation_size(p.oid) / pg_catalog.current_setting('block_size')::float8 \
                            / nullif(p.relpages, 0)) \
                    ELSE coalesce(nullif(pg_catalog.pg_stat_get_live_tuples(p.oid), 0), \
                        pg_catalog.pg_relation_size(p.oid) / 100) END) \
                FROM pg_catalog.pg_class p WHERE p.oid IN ( \
                    SELECT relid::oid FROM pg_catalog.pg_partition_tree(c.oid) WHERE isleaf UNION SELECT c.oid) \
                AND (p.relkind IN ('r', 'm') OR (p.relkind = 'f' AND p.reltuples > 0)))::text, \
            s.attname, nullif(s.n_distinct, 0)::text, s.null_frac::text \
        FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace \
            LEFT JOIN pg_catalog.pg_stats s ON s.schemaname = $1 AND s.tablename = $2 \
        WHERE n.nspname = $1 AND c.relname = $2 ORDER BY s.inherited DESC";

static SYNTAX: Syntax = Syntax {
    concatenation: ("", " || "),
    integer_division: "/",
    identical: " IS NOT DISTINCT FROM ",
    before_rows: "VALUES ",
    year: "CAST(EXTRACT(YEAR FROM \0) + (\0 < '0001-01-01')::int AS int8)",
    extremes: |ty| match ty {
        Type::Boolean => Some(["BOOL_AND", "BOOL_OR"]),
        Type::Uuid | Type::Varbinary => None,
        _ => Some(["MIN", "MAX"]),
    },
    null_is_greatest: true,
    wide_sort_hint: "",
    has_full_join: true,
};

// The fields of a column's description, about the type that its steps end at.
const TYPE_SCHEMA: usize = 4;
const TYPE_NAME: usize = 5;
const TYPE_KIND: usize = 6;
const MODIFIER: usize = 7;
const DIMENSIONS: usize = 8;
const DETERMINISTIC: usize = 9;
const ENCODING: usize = 10;
const COLLATION: usize = 11;

/// The modifiers of text and numeric types count a header of this many bytes.
const MODIFIER_HEADER: u32 = 4;
const MAX_DIMENSIONS: usize = 6;
/// The last instant whose microseconds since 1970 fit 64 bits.
const LAST_INSTANT: &str = "294247-01-10 04:00:54.775807";
const TRUNCATED_UNITS: [&str; 7] = ["year", "quarter", "month", "week", "day", "hour", "minute"];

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
                cast(Mapping { indexed_equality: Some(indexed), collation: None, ..exact_text() }, "text")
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
    let out_of_range = format!("({column} = '-infinity' OR {column} > '{LAST_INSTANT}')");
    Some(match description.text(TYPE_NAME) {
        "bool" => ordered(Type::Boolean),
        "int2" => ordered(Type::Smallint),
        "int4" => ordered(Type::Integer),
        "int8" => ordered(Type::Bigint),
        "float4" => float(ordered(Type::Real)),
        "float8" => float(ordered(Type::Double)),
        "numeric" => {
            // The scale is a signed number in the lowest 11 bits.
            let declared = size.map(|bits| ((bits >> 16) as i32, ((bits & 0x7ff) ^ 0x400) as i32 - 0x400));
            let mapping = decimals.map(declared, column)?;
            match (&mapping.ty, &mapping.invalid) {
                (Type::Number, _) => float(mapping),
                (_, None) => mapping.fallible(format!("{column} = 'NaN'")),
                (_, Some(_)) => mapping,
            }
        }
        "text" | "name" | "varchar" => text(Type::Varchar(size), column, description, deterministic),
        "bpchar" => match size {
            Some(length @ ..=Type::MAX_CHAR_LENGTH) => text(Type::Char(length), column, description, deterministic),
            _ => Mapping::opaque(Type::Varchar(size), column),
        },
        "bytea" => ordered(Type::Varbinary),
        "uuid" => ordered(Type::Uuid),
        "json" | "jsonb" => Mapping::opaque(Type::Json, column),
        "date" => ordered(Type::Date).fallible(format!("NOT isfinite({column})")),
        "timestamp" => ordered(Type::Timestamp(precision)).fallible(out_of_range),
        "timestamptz" => ordered(Type::TimestampTz(precision)).fallible(out_of_range),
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
    let (own, bytes) = (Operands::plain(column), bytewise_text(ty, column));
    let exact =
        |bytewise: &Option<Operands>| bytewise.clone().map(|bytes| if deterministic { own.clone() } else { bytes });
    Mapping {
        equality: exact(&bytes.equality),
        like: exact(&bytes.like),
        indexed_equality: (description.text(DETERMINISTIC) == "false").then(|| own.clone()),
        collation: Some(description.text(COLLATION).into()).filter(|id: &String| !id.is_empty()),
        ascii_only: description.text(ENCODING) != "UTF8",
        ..bytes
    }
}

fn bytewise_text(ty: Type, column: &str) -> Mapping {
    let bytes = Operands::plain(format!("{column} COLLATE \"C\""));
    // A `char` sorts and matches as if padded.
    let unpadded = (!matches!(ty, Type::Char(_))).then(|| bytes.clone());
    Mapping { equality: Some(bytes), order: unpadded.clone(), like: unpadded, ..Mapping::opaque(ty, column) }
}

fn float(mapping: Mapping) -> Mapping {
    Mapping { nan: Some("'NaN'"), ..mapping }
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

    fn statistics_query(&self, schema: &str, table: &str) -> Query {
        Query::of_text(STATISTICS, &[schema, table])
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

    fn computed(&self, ty: &Type) -> Option<Mapping> {
        let ordered = Mapping::ordered(ty.clone(), VALUE);
        let (mapping, name) = match ty {
            Type::Boolean => (ordered, "bool"),
            Type::Smallint => (ordered, "int2"),
            Type::Integer => (ordered, "int4"),
            Type::Bigint => (ordered, "int8"),
            Type::Decimal { .. } => (ordered, "numeric"),
            Type::Number => (float(ordered), "numeric"),
            Type::Real => (float(ordered), "float4"),
            Type::Double => (float(ordered), "float8"),
            Type::Char(_) => (bytewise_text(ty.clone(), VALUE), "bpchar"),
            Type::Varchar(_) => (bytewise_text(ty.clone(), VALUE), "text"),
            Type::Varbinary => (ordered, "bytea"),
            Type::Uuid => (ordered, "uuid"),
            Type::Date => (ordered, "date"),
            Type::Time(..=6) => (ordered, "time"),
            Type::Timestamp(..=6) => (ordered, "timestamp"),
            Type::TimestampTz(..=6) => (ordered, "timestamptz"),
            _ => return None,
        };
        Some(mapping.selecting(format!("CAST({VALUE} AS {name})")))
    }

    fn syntax(&self) -> &'static Syntax {
        &SYNTAX
    }

    fn truncation(&self, unit: &str) -> Option<String> {
        TRUNCATED_UNITS.contains(&unit).then(|| format!("DATE_TRUNC('{unit}', CAST({VALUE} AS timestamp))"))
    }
}
