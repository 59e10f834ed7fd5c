//! The SQL that defines and fills MySQL's tables.

use std::fmt::{self, Write};

use lakegate_relational::{Cell, Cells, Definitions, Edit, Load, NewColumn, RowFormat, time_column};
use lakegate_types::calendar::{CivilDate, PICOS_PER_DAY, PICOS_PER_MICRO, split_days};
use lakegate_types::{Type, Zoned, text};

use crate::dialect::DAYS;

const TRANSACTIONAL_ENGINES: [&str; 4] = ["InnoDB", "ndbcluster", "RocksDB", "TokuDB"];
const STAGING: &str = "`#lakegate rows`";

pub(crate) struct MySqlDefinitions;

/// The session's `sql_mode` is pinned, so a backslash escapes.
fn write_text(out: &mut String, text: &str) {
    out.push('\'');
    let mut written = 0;
    for (at, _) in text.bytes().enumerate().filter(|(_, byte)| matches!(byte, b'\'' | b'\\')) {
        // The mark is written again at the start of the next stretch.
        out.push_str(&text[written..=at]);
        written = at;
    }
    out.extend([&text[written..], "'"]);
}

fn commented(mut sql: String, comment: Option<&str>) -> String {
    if let Some(comment) = comment {
        sql.push_str(" COMMENT ");
        write_text(&mut sql, comment);
    }
    sql
}

fn declaration(column: &NewColumn) -> String {
    commented(column.declaration.clone(), column.comment.as_deref())
}

impl Definitions for MySqlDefinitions {
    fn column_type(&self, ty: &Type) -> Option<(String, Type)> {
        let declaration = match *ty {
            Type::Boolean | Type::Tinyint | Type::Smallint | Type::Integer | Type::Bigint | Type::Double => {
                ty.to_string()
            }
            Type::Decimal { .. } | Type::Char(_) | Type::Json | Type::Date => ty.to_string(),
            Type::Real => "float".into(),
            Type::Varchar(Some(..=255)) => "tinytext".into(),
            Type::Varchar(Some(..=65_535)) => "text".into(),
            Type::Varchar(Some(..=16_777_215)) => "mediumtext".into(),
            Type::Varchar(_) => "longtext".into(),
            Type::Varbinary => "mediumblob".into(),
            Type::Time(precision) => return Some(time_column("time", precision, Type::Time)),
            Type::Timestamp(precision) => return Some(time_column("datetime", precision, Type::Timestamp)),
            Type::TimestampTz(precision) => return Some(time_column("timestamp", precision, Type::TimestampTz)),
            _ => return None,
        };
        Some((declaration, ty.clone()))
    }

    /// `CREATE TABLE` commits by itself. So the rows wait in a temporary table, which goes with its connection, and one
    /// statement then makes the real table with all of them.
    fn create(&self, schema: &str, table: &str, columns: &[NewColumn], comment: Option<&str>) -> Load {
        let declarations: Vec<_> = columns.iter().map(declaration).collect();
        let (shape, staging) =
            (format!("({}) ENGINE = InnoDB", declarations.join(", ")), format!("{schema}.{STAGING}"));
        let create = commented(format!("CREATE TABLE {schema}.{table} {shape}"), comment);
        Load {
            begin: format!("CREATE TEMPORARY TABLE {staging} {shape}"),
            commit: format!("{create} SELECT * FROM {staging}"),
            without_rows: Some(create),
            leaves_state: true,
            ..Load::transaction(staging)
        }
    }

    fn insert(&self, table: &str, engine: &str, columns: &str) -> Load {
        let not_transactional = match engine {
            "" => Some("a view".into()),
            _ if TRANSACTIONAL_ENGINES.iter().any(|known| known.eq_ignore_ascii_case(engine)) => None,
            _ => Some(format!("a {engine} table")),
        };
        Load { not_transactional, ..Load::transaction(format!("{table} ({columns})")) }
    }

    fn edit(&self, edit: Edit<'_>) -> Option<String> {
        match edit {
            Edit::RenameTable { table, to_schema, to, .. } => Some(format!("RENAME TABLE {table} TO {to_schema}.{to}")),
            // Otherwise MySQL would make up a value for each row.
            Edit::AddColumn { table, column } if column.nullable => {
                Some(format!("ALTER TABLE {table} ADD COLUMN {}", declaration(column)))
            }
            Edit::SetComment { table, comment } => {
                Some(commented(format!("ALTER TABLE {table}"), comment.or(Some(""))))
            }
            _ => None,
        }
    }

    fn row_format(&self) -> RowFormat {
        RowFormat { before_row: "(", between_cells: ",", after_row: ")", between_rows: ",", cell: write_cell }
    }
}

fn write_cell(out: &mut String, cells: &Cells<'_>, row: usize) -> fmt::Result {
    match (cells.get(row), cells.ty) {
        (Cell::Null, _) => out.write_str("NULL"),
        (Cell::Boolean(value), _) => out.write_char(if value { '1' } else { '0' }),
        // A `year` would silently drop the rest of a date.
        (Cell::Integer(days), Type::Date) if cells.remote_type == "year" => match CivilDate::from_days(days as i64) {
            CivilDate { year: year @ 1901..=2155, month: 1, day: 1 } => write!(out, "{year}"),
            _ => Err(fmt::Error),
        },
        (Cell::Integer(days), Type::Date) => write_moment(out, days * i128::from(PICOS_PER_DAY), None),
        (Cell::Integer(micros), &Type::Timestamp(precision)) => {
            write_moment(out, micros * i128::from(PICOS_PER_MICRO), Some(precision))
        }
        (Cell::Integer(packed), &Type::TimestampTz(precision)) => {
            write_moment(out, Zoned::unpack(packed).utc_picos, Some(precision))
        }
        (Cell::Integer(picos), &Type::Time(precision)) => {
            quoted(out, |out| text::write_time(out, picos as i64, precision))
        }
        (Cell::Integer(stored), ty) => text::write_integer_form(out, ty, stored),
        // Only a number with an exponent is read as a double.
        (Cell::Float(value), _) if value.is_finite() => write!(out, "{value:e}"),
        (Cell::Text(text), _) => {
            write_text(out, text);
            Ok(())
        }
        (Cell::Bytes(bytes), Type::Number) => quoted(out, |out| text::write_bytes_form(out, &Type::Number, bytes)),
        (Cell::Bytes(bytes), _) => write!(out, "X'{}'", hex::encode(bytes)),
        (Cell::Float(_) | Cell::List(..), _) => Err(fmt::Error),
    }
}

fn quoted(out: &mut String, write: impl FnOnce(&mut String) -> fmt::Result) -> fmt::Result {
    out.push('\'');
    write(out)?;
    out.write_char('\'')
}

fn write_moment(out: &mut String, picos_since_1970: i128, precision: Option<u8>) -> fmt::Result {
    let (days, _) = split_days(picos_since_1970);
    match precision {
        _ if !DAYS.contains(&days) => Err(fmt::Error),
        Some(precision) => quoted(out, |out| text::write_timestamp(out, picos_since_1970, precision)),
        None => quoted(out, |out| text::write_date(out, days)),
    }
}
