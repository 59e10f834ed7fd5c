//! MySQL's types, and the SQL under which it compares as Trino does.

use std::ops::RangeInclusive;

use lakegate_relational::{Dialect, Literal, Mapping, Operands, Query, Record, Syntax, VALUE, WideDecimals};
use lakegate_types::calendar::{PICOS_PER_SECOND, SECONDS_PER_DAY};
use lakegate_types::{Type, Value, Zoned};

/// Each part takes the schema and the table. A unique index comes before other indexes, and those before a histogram,
/// which is not renewed and whose middle bucket stands for all. MariaDB skips the comments, and so the histograms.
const STATISTICS: &str = "SELECT CONCAT(TABLE_ROWS), '', '', '', '0' AS place FROM information_schema.TABLES \
        WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ? \
    UNION ALL SELECT '', MAX(IF(SEQ_IN_INDEX = 1, COLUMN_NAME, NULL)), \
            IF(MAX(NON_UNIQUE) + COUNT(*) = 1, '-1', CONCAT(NULLIF(MAX(IF(SEQ_IN_INDEX = 1, CARDINALITY, 0)), 0))), \
            '', IF(MAX(NON_UNIQUE) + COUNT(*) = 1, '1', '2') \
        FROM information_schema.STATISTICS WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ? GROUP BY INDEX_NAME \
    UNION ALL SELECT '', CONCAT('' /*!80004 , COLUMN_NAME */), \
            CONCAT('' /*!80004 , JSON_LENGTH(HISTOGRAM, '$.buckets') * COALESCE(0 + JSON_EXTRACT(HISTOGRAM, \
                CONCAT('$.buckets[', JSON_LENGTH(HISTOGRAM, '$.buckets') DIV 2, '][3]')), 1) */), \
            CONCAT('' /*!80004 , HISTOGRAM->>'$.\"null-values\"' */), '3' \
        FROM (SELECT ? AS its_schema, ? AS its_table) AS wanted \
        /*!80004 JOIN information_schema.COLUMN_STATISTICS ON SCHEMA_NAME = its_schema AND TABLE_NAME = its_table */ \
    ORDER BY place";

static SYNTAX: Syntax = Syntax {
    concatenation: ("CONCAT", ", "),
    integer_division: "DIV",
    identical: " <=> ",
    before_rows: "",
    year: "YEAR(\0)",
    extremes: |_| Some(["MIN", "MAX"]),
    null_is_greatest: false,
    // MySQL fails if a JSON value does not fit this buffer, of which it takes only what it needs.
    wide_sort_hint: "/*+ SET_VAR(sort_buffer_size = 268435456) */ ",
    has_full_join: false,
};

// The fields of a column's description.
const TYPE_NAME: usize = 3;
const DECLARATION: usize = 4;
const SIZE: usize = 5;
const SCALE: usize = 6;
const CHARACTER_SET: usize = 7;
const COLLATION: usize = 8;

/// The years 1 to 9999, in days since 1970.
pub(crate) const DAYS: RangeInclusive<i64> = -719_162..=2_932_896;
/// What a `TIMESTAMP` can hold, in seconds since 1970.
const INSTANTS: RangeInclusive<i128> = 1..=i32::MAX as i128;
/// The longest value that fits the session's `max_sort_length`, beside its own length.
const SORTED_BYTES: u64 = 4096;
/// The ends of the names of collations in which no two letters sort as one, as Czech's `ch` does.
const UNTAILORED_RULES: [&str; 7] =
    ["0900_ai_ci", "0900_as_cs", "0900_bin", "general_ci", "unicode_ci", "unicode_520_ci", "bin"];
/// These have several codes for some characters, so a value converted to them may miss the one that is stored.
const AMBIGUOUS_CHARACTER_SETS: [&str; 5] = ["big5", "cp932", "eucjpms", "sjis", "ujis"];

pub(crate) struct MySqlDialect {
    pub zero_dates_are_null: bool,
}

impl MySqlDialect {
    /// A date's month or day may be 0, and its day may be past the month's end.
    fn calendar(&self, mapping: Mapping, column: &str) -> Mapping {
        let day = format!("DAYOFMONTH({column})");
        let invalid = format!("({day} BETWEEN 1 AND DAYOFMONTH(LAST_DAY({column}))) IS NOT TRUE");
        self.with_zero(mapping, column, invalid)
    }

    fn with_zero(&self, mapping: Mapping, column: &str, invalid: String) -> Mapping {
        if !self.zero_dates_are_null {
            return mapping.fallible(invalid);
        }
        Mapping {
            reads_as_null: Some(format!("{column} = 0")),
            ..mapping.fallible(format!("({invalid} AND {column} <> 0)"))
        }
    }

    fn stored_text(&self, ty: Type, column: &str, description: &Record) -> Mapping {
        let indexed_equality = match description.text(CHARACTER_SET) {
            _ if description.text(TYPE_NAME) == "set" => None,
            name if name.is_empty() || AMBIGUOUS_CHARACTER_SETS.contains(&name) => None,
            "utf8mb4" => Some(Operands::plain(column)),
            // Comparing with text that the column's character set lacks would be an error, and so would binding it as such.
            name => {
                let (name, collation) = (self.quote(name), self.quote(description.text(COLLATION)));
                let after = format!(" USING utf8mb4) USING {name}) COLLATE {collation}");
                Some(Operands::wrapping(column, "CONVERT(CONVERT(", after))
            }
        };
        let collation = indexed_equality.is_some().then(|| description.text(COLLATION).into());
        let rules = description.text(COLLATION).split_once('_').filter(|_| description.text(TYPE_NAME) != "enum");
        let alphabetical = rules.is_some_and(|(set, rules)| match set {
            "latin1" => matches!(rules, "swedish_ci" | "bin"),
            _ => set.starts_with("utf8") && UNTAILORED_RULES.contains(&rules),
        });
        Mapping { indexed_equality, alphabetical, collation, ..text(ty, column) }
    }
}

/// Collations ignore case, accents or trailing spaces, so the exact tests are on the bytes of UTF-8.
fn text(ty: Type, column: &str) -> Mapping {
    let unicode = format!("CONVERT({column} USING utf8mb4)");
    let bytes = Operands::wrapping(format!("CAST({unicode} AS BINARY)"), "CAST(", " AS BINARY)");
    let length = match ty {
        Type::Char(length) | Type::Varchar(Some(length)) => Some(4 * u64::from(length)),
        _ => None,
    };
    // A `char` sorts and matches as if padded.
    let unpadded = !matches!(ty, Type::Char(_));
    Mapping {
        order: unpadded.then(|| bytes.clone()),
        like: unpadded.then(|| Operands::plain(format!("{unicode} COLLATE utf8mb4_bin"))),
        ..of_length(Mapping::opaque(ty, column), length, bytes)
    }
}

fn binary(column: &str, length: Option<u64>) -> Mapping {
    let bytes = Operands::wrapping(column, "UNHEX(", ")");
    Mapping { order: Some(bytes.clone()), ..of_length(Mapping::opaque(Type::Varbinary, column), length, bytes) }
}

/// Sorting, and so grouping, may look at only the start of a long value.
fn of_length(mapping: Mapping, length: Option<u64>, bytes: Operands) -> Mapping {
    let sortable = length.is_some_and(|length| length <= SORTED_BYTES);
    let group_by = (!sortable).then(|| format!("SHA2({}, 256)", bytes.column));
    Mapping { equality: Some(bytes), sortable, group_by, ..mapping }
}

/// MySQL 9.6 misses times in an `IN` list, and groups NULL times apart. As numbers, such as 235959.5, they are safe.
fn time(precision: u8, column: &str) -> Mapping {
    let digits = Operands::wrapping(format!("({column} + 0)"), "(CAST(", " AS TIME(6)) + 0)");
    Mapping::opaque(Type::Time(precision), column).compared_as(digits)
}

/// Some ways of grouping tell 0 from -0, and adding 0 leaves only the first.
fn float(ty: Type, column: &str) -> Mapping {
    Mapping { group_by: Some(format!("{column} + 0e0")), ..Mapping::ordered(ty, column) }
}

/// MySQL would compare a decimal with a text parameter as two doubles.
fn with_decimal_parameters(mapping: Mapping, column: &str) -> Mapping {
    match mapping.ty {
        Type::Decimal { precision, scale: scale @ ..=30 } if mapping.order.is_some() => {
            mapping.compared_as(Operands::wrapping(column, "CAST(", format!(" AS DECIMAL({precision}, {scale}))")))
        }
        _ => Mapping { equality: None, order: None, ..mapping },
    }
}

impl Dialect for MySqlDialect {
    fn quote(&self, name: &str) -> String {
        format!("`{}`", name.replace('`', "``"))
    }

    fn placeholder(&self, _number: usize) -> String {
        "?".into()
    }

    fn can_bind(&self, literal: &Literal) -> bool {
        match (&literal.ty, &literal.value) {
            (Type::Date, Value::Int(days)) => DAYS.contains(days),
            (Type::Timestamp(_), Value::Int(micros)) => DAYS.contains(&micros.div_euclid(SECONDS_PER_DAY * 1_000_000)),
            (Type::TimestampTz(_), Value::Wide(packed)) => {
                INSTANTS.contains(&(Zoned::unpack(*packed).utc_picos / i128::from(PICOS_PER_SECOND)))
            }
            (_, Value::Float(number)) => number.is_finite(),
            _ => true,
        }
    }

    fn statistics_query(&self, schema: &str, table: &str) -> Query {
        Query::of_text(STATISTICS, &[schema, table].repeat(3))
    }

    fn map(&self, column: &str, description: &Record, decimals: WideDecimals) -> Option<Mapping> {
        let unsigned = description.text(DECLARATION).contains(" unsigned");
        let ordered = |ty| Mapping::ordered(ty, column);
        Some(match (description.text(TYPE_NAME), unsigned) {
            ("tinyint", false) => ordered(Type::Tinyint),
            ("tinyint", true) | ("smallint", false) => ordered(Type::Smallint),
            ("smallint", true) | ("mediumint", _) | ("int", false) => ordered(Type::Integer),
            ("int", true) | ("bigint", false) => ordered(Type::Bigint),
            ("bigint", true) => with_decimal_parameters(ordered(Type::decimal(20, 0)), column),
            ("decimal", _) => {
                let declared = (description.number(SIZE)?, description.number(SCALE)?);
                with_decimal_parameters(decimals.map(Some(declared), column)?, column)
            }
            (name @ ("float" | "double"), _) => {
                let ty = if name == "float" { Type::Real } else { Type::Double };
                // With a declared scale, MySQL rounds what it compares.
                if description.text(SCALE).is_empty() { float(ty, column) } else { Mapping::opaque(ty, column) }
            }
            ("bit", _) if description.text(SIZE) == "1" => {
                Mapping::ordered(Type::Boolean, &format!("CAST({column} AS UNSIGNED)"))
            }
            ("char" | "set", _) => {
                let length = description.number::<u32>(SIZE)?;
                let ty =
                    if length <= Type::MAX_CHAR_LENGTH { Type::Char(length) } else { Type::varchar(length.into()) };
                self.stored_text(ty, column, description)
            }
            ("varchar" | "enum" | "tinytext" | "text" | "mediumtext" | "longtext", _) => {
                self.stored_text(Type::varchar(description.number(SIZE)?), column, description)
            }
            ("binary" | "varbinary" | "tinyblob" | "blob" | "mediumblob" | "longblob", _) => {
                binary(column, description.number(SIZE))
            }
            ("json", _) => Mapping::opaque(Type::Json, column),
            ("date", _) => self.calendar(ordered(Type::Date), column),
            ("year", _) => self.with_zero(Mapping::opaque(Type::Date, column), column, format!("{column} = 0")),
            ("datetime", _) => self.calendar(ordered(Type::Timestamp(description.number(SIZE)?)), column),
            ("timestamp", _) => self.calendar(ordered(Type::TimestampTz(description.number(SIZE)?)), column),
            ("time", _) => time(description.number(SIZE)?, column)
                .fallible(format!("({column} < TIME '00:00:00' OR HOUR({column}) > 23)")),
            _ => return None,
        })
    }

    fn as_text(&self, column: &str, description: &Record) -> String {
        let spatial = ["geometry", "point", "linestring", "polygon", "collection"];
        let value = match description.text(TYPE_NAME) {
            "bit" => format!("CAST({column} AS UNSIGNED)"),
            "vector" => format!("HEX({column})"),
            name if name.ends_with("binary") || name.ends_with("blob") => format!("HEX({column})"),
            name if spatial.iter().any(|kind| name.ends_with(kind)) => format!("ST_AsText({column})"),
            _ => column.into(),
        };
        format!("CAST({value} AS CHAR)")
    }

    fn computed(&self, ty: &Type) -> Option<Mapping> {
        let cast = |to: &str| Mapping::ordered(ty.clone(), VALUE).selecting(format!("CAST({VALUE} AS {to})"));
        Some(match *ty {
            Type::Boolean | Type::Tinyint | Type::Smallint | Type::Integer | Type::Bigint => cast("SIGNED"),
            Type::Decimal { precision, scale: scale @ ..=30 } => {
                with_decimal_parameters(cast(&format!("DECIMAL({precision}, {scale})")), VALUE)
            }
            Type::Real | Type::Double => float(ty.clone(), VALUE).selecting(format!("({VALUE} * 1e0)")),
            Type::Char(_) | Type::Varchar(_) => {
                text(ty.clone(), VALUE).selecting(format!("CONVERT({VALUE} USING utf8mb4)"))
            }
            Type::Varbinary => binary(VALUE, None),
            Type::Date => cast("DATE"),
            Type::Time(precision @ ..=6) => {
                time(precision, VALUE).selecting(format!("CAST({VALUE} AS TIME({precision}))"))
            }
            Type::Timestamp(precision @ ..=6) | Type::TimestampTz(precision @ ..=6) => {
                cast(&format!("DATETIME({precision})"))
            }
            _ => return None,
        })
    }

    fn syntax(&self) -> &'static Syntax {
        &SYNTAX
    }

    fn truncation(&self, unit: &str) -> Option<String> {
        let pattern = match unit {
            "year" => "%Y-01-01",
            "month" => "%Y-%m-01",
            "day" => "%Y-%m-%d",
            "hour" => "%Y-%m-%d %H:00:00",
            "minute" => "%Y-%m-%d %H:%i:00",
            _ => return None,
        };
        Some(format!("DATE_FORMAT({VALUE}, '{pattern}')"))
    }
}
