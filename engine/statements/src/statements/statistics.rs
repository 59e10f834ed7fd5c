//! `SHOW STATS`.

use lakegate_analyzer::{Analysis, Parameters};
use lakegate_optimizer::{forecast, outline};
use lakegate_plan::{ColumnStatistics, Statistics};
use lakegate_syntax::ast::{QualifiedName, RootQuery};
use lakegate_syntax::parse_statement;
use lakegate_types::{Result, Type, Value, text};

use super::{Run, elsewhere};
use crate::Response;
use crate::directory::Found;
use crate::response::{Row, optional_text};

impl Run<'_> {
    pub(super) fn show_table_statistics(&self, name: &QualifiedName) -> Result<Response> {
        let (Found::Table(source), true) =
            (self.named_table(name)?, self.restrictions(&self.object_name(name)?)?.is_empty())
        else {
            let of_rows = parse_statement(&format!("SHOW STATS FOR (SELECT * FROM {name})"));
            return of_rows.and_then(|statement| self.statement(&statement)).map_err(elsewhere);
        };
        let Statistics { rows, columns: known } = self.tables.wait(source.table.statistics())?;
        let columns = source.table.columns().iter().enumerate().filter(|(_, column)| !column.hidden);
        respond(columns.map(|(position, column)| column_row(&column.name, &column.ty, known.get(position), rows)), rows)
    }

    pub(super) fn show_query_statistics(&self, query: &RootQuery) -> Result<Response> {
        let Analysis { plan, outputs, mut ids, .. } = self.analyze(query, Parameters::Bound(self.arguments))?;
        self.tables.publish_estimates();
        let plan = outline(plan, &mut ids, &self.tables, &self.functions)?;
        let known = forecast(&plan, &self.tables, &self.functions)?;
        let columns = outputs.iter().zip(plan.columns());
        let rows = columns
            .map(|(output, column)| column_row(&output.name, &output.ty, known.columns.get(&column.id), known.rows));
        respond(rows, known.rows)
    }
}

/// A row for each column, and then one for the whole.
fn respond(columns: impl Iterator<Item = Row>, row_count: Option<f64>) -> Result<Response> {
    // A sum of no numbers is -0.
    let row_count = row_count.map(f64::abs);
    let without_values = |row: Row| row.into_iter().take(1).chain([0.0, 0.0, 1.0].map(Value::Float)).collect();
    let columns = columns.map(|row| if row_count == Some(0.0) { without_values(row) } else { row });
    let rows: Vec<_> = columns.chain([[None, None, None, None, row_count].map(number).into()]).collect();
    let numbers = ["data_size", "distinct_values_count", "nulls_fraction", "row_count"];
    let columns = [("column_name", Type::VARCHAR)].into_iter().chain(numbers.map(|name| (name, Type::Double)));
    Response::rows(columns.chain(["low_value", "high_value"].map(|name| (name, Type::VARCHAR))), &rows)
}

fn number(number: Option<f64>) -> Value {
    number.map_or(Value::Null, Value::Float)
}

fn column_row(name: &str, ty: &Type, known: Option<&ColumnStatistics>, rows: Option<f64>) -> Row {
    let ColumnStatistics { distinct, null_fraction, bounds, row_bytes } = known.cloned().unwrap_or_default();
    let data_size = row_bytes.zip(rows).map(|(bytes, rows)| (bytes * rows).round());
    let mut row = vec![Value::text(name)];
    row.extend([data_size, distinct, null_fraction, None].map(number));
    let bounds = bounds.into_iter().flat_map(<[Value; 2]>::from);
    row.extend(bounds.map(|bound| optional_text(bound_text(ty, &bound).as_deref())));
    row
}

/// Trino keeps bounds as doubles, so only some types have them, and a decimal's look like a double's.
fn bound_text(ty: &Type, bound: &Value) -> Option<String> {
    match *ty {
        Type::Decimal { .. } => Some(value_text(&Type::Double, &Value::Float(value_text(ty, bound).parse().ok()?))),
        Type::TimestampTz(digits) => Some(value_text(&Type::TimestampTz(digits.min(3)), bound)),
        Type::Boolean | Type::Date | Type::Timestamp(_) => Some(value_text(ty, bound)),
        _ => ty.is_numeric().then(|| value_text(ty, bound)),
    }
}

/// A scalar value, without quotes.
pub(super) fn value_text(ty: &Type, value: &Value) -> String {
    let mut shown = String::new();
    _ = match (value, value.as_i128()) {
        (Value::Text(text), _) => return text.to_string(),
        (Value::Bytes(bytes), _) => text::write_bytes_form(&mut shown, ty, bytes),
        (Value::Float(number), _) if *ty == Type::Real => text::write_java_float(&mut shown, *number as f32),
        (Value::Float(number), _) => text::write_java_float(&mut shown, *number),
        (_, Some(stored)) => text::write_integer_form(&mut shown, ty, stored),
        (_, None) => text::write_literal(&mut shown, ty, value),
    };
    shown
}
