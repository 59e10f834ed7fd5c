//! The SQL that defines and fills PostgreSQL's tables. All of it is transactional.

use lakegate_relational::{Definitions, Edit, Load, NewColumn, RowFormat, time_column};
use lakegate_types::Type;

use crate::copy;

const MAX_TEXT_LENGTH: u32 = 10_485_760;
const STAGING: &str = "pg_temp.lakegate_rows";

pub(crate) struct PostgreSqlDefinitions;

/// It means the same whatever `standard_conforming_strings` is.
pub(crate) fn literal(text: &str) -> String {
    format!("E'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
}

fn comment_on(object: &str, comment: Option<&str>) -> String {
    format!("COMMENT ON {object} IS {}", comment.map_or_else(|| "NULL".into(), literal))
}

fn column_comment(table: &str, column: &NewColumn) -> Option<String> {
    Some(comment_on(&format!("COLUMN {table}.{}", column.name), Some(column.comment.as_deref()?)))
}

impl Definitions for PostgreSqlDefinitions {
    fn column_type(&self, ty: &Type) -> Option<(String, Type)> {
        let declaration = match *ty {
            Type::Boolean | Type::Smallint | Type::Integer | Type::Bigint | Type::Real | Type::Date | Type::Uuid => {
                ty.to_string()
            }
            Type::Tinyint => "smallint".into(),
            Type::Double => "double precision".into(),
            Type::Decimal { precision, scale } => format!("numeric({precision}, {scale})"),
            Type::Number => "numeric".into(),
            Type::Char(length) => format!("char({})", length.max(1)),
            Type::Varchar(Some(length @ ..=MAX_TEXT_LENGTH)) => format!("varchar({})", length.max(1)),
            Type::Varchar(_) => "varchar".into(),
            Type::Varbinary => "bytea".into(),
            Type::Json => "jsonb".into(),
            Type::Time(precision) => return Some(time_column("time", precision, Type::Time)),
            Type::TimeTz(precision) => return Some(time_column("timetz", precision, Type::TimeTz)),
            Type::Timestamp(precision) => return Some(time_column("timestamp", precision, Type::Timestamp)),
            Type::TimestampTz(precision) => return Some(time_column("timestamptz", precision, Type::TimestampTz)),
            Type::Array(ref element) => {
                let (declaration, element) = self.column_type(element)?;
                return Some((format!("{declaration}[]"), Type::array(element)));
            }
            _ => return None,
        };
        Some((declaration, ty.clone()))
    }

    fn longest_name(&self) -> Option<usize> {
        Some(63)
    }

    fn create(&self, schema: &str, table: &str, columns: &[NewColumn], comment: Option<&str>) -> Load {
        let table = format!("{schema}.{table}");
        let declarations: Vec<_> = columns.iter().map(|column| column.declaration.as_str()).collect();
        let mut script = vec![format!("CREATE TABLE {table} ({})", declarations.join(", "))];
        script.extend(comment.map(|comment| comment_on(&format!("TABLE {table}"), Some(comment))));
        script.extend(columns.iter().filter_map(|column| column_comment(&table, column)));
        let script = script.join("; ");
        Load { begin: format!("BEGIN; {script}"), without_rows: Some(script), ..Load::transaction(table) }
    }

    fn insert(&self, table: &str, kind: &str, columns: &str) -> Load {
        match kind {
            "indirect" => Load {
                begin: format!(
                    "BEGIN; CREATE TEMPORARY TABLE {STAGING} ON COMMIT DROP AS SELECT {columns} FROM {table} WITH NO DATA"
                ),
                finish: Some(format!("INSERT INTO {table} ({columns}) SELECT * FROM {STAGING}")),
                ..Load::transaction(STAGING.into())
            },
            _ => Load {
                not_transactional: (kind == "foreign").then(|| "a foreign table".into()),
                ..Load::transaction(format!("{table} ({columns})"))
            },
        }
    }

    fn edit(&self, edit: Edit<'_>) -> Option<String> {
        Some(match edit {
            Edit::RenameSchema { schema, to } => format!("ALTER SCHEMA {schema} RENAME TO {to}"),
            Edit::RenameTable { other_schema: true, .. } => return None,
            Edit::RenameTable { table, to, .. } => format!("ALTER TABLE {table} RENAME TO {to}"),
            Edit::AddColumn { table, column } => {
                let comment = column_comment(table, column).unwrap_or_default();
                format!("ALTER TABLE {table} ADD COLUMN {}; {comment}", column.declaration)
            }
            Edit::DropNotNull { table, column } => format!("ALTER TABLE {table} ALTER COLUMN {column} DROP NOT NULL"),
            Edit::SetComment { table, comment } => comment_on(&format!("TABLE {table}"), comment),
            Edit::SetColumnComment { table, column, comment } => {
                comment_on(&format!("COLUMN {table}.{column}"), comment)
            }
        })
    }

    fn row_format(&self) -> RowFormat {
        RowFormat { before_row: "", between_cells: "\t", after_row: "\n", between_rows: "", cell: copy::write_cell }
    }
}
