//! What a statement answers.

use arrow::array::RecordBatch;
use futures::{StreamExt, stream};
use lakegate_connector::BatchStream;
use lakegate_types::{Result, Type, Value, arrow_form};

pub(crate) type Row = Vec<Value>;

pub struct Response {
    /// Such as `SET SESSION`. A statement that has one has taken effect by the time that it yields a row or ends.
    pub update_type: Option<&'static str>,
    pub columns: Vec<ResultColumn>,
    /// Dropping this stops the work.
    pub batches: BatchStream,
}

#[derive(Debug, Clone)]
pub struct ResultColumn {
    pub name: String,
    pub ty: Type,
}

impl Response {
    pub(crate) fn update(update_type: &'static str) -> Self {
        Self { update_type: Some(update_type), columns: Vec::new(), batches: stream::empty().boxed() }
    }

    pub(crate) fn update_with_rows<'a>(
        update_type: &'static str,
        columns: impl IntoIterator<Item = (&'a str, Type)>,
        rows: &[Row],
    ) -> Result<Self> {
        Ok(Self { update_type: Some(update_type), ..Self::rows(columns, rows)? })
    }

    pub(crate) fn rows<'a>(columns: impl IntoIterator<Item = (&'a str, Type)>, rows: &[Row]) -> Result<Self> {
        let columns = result_columns(columns);
        let batch = batch_of_rows(columns.iter().map(|column| &column.ty), rows)?;
        Ok(Self { update_type: None, columns, batches: stream::iter([Ok(batch)]).boxed() })
    }

    pub(crate) fn single_text(column: &str, text: &str) -> Result<Self> {
        let rows = [vec![Value::text(text)]];
        Self::rows(as_values(&[(column, Type::VARCHAR)], &rows), &rows)
    }
}

pub(crate) fn result_columns<'a>(columns: impl IntoIterator<Item = (&'a str, Type)>) -> Vec<ResultColumn> {
    columns.into_iter().map(|(name, ty)| ResultColumn { name: name.into(), ty }).collect()
}

/// Narrows columns to the types of a `VALUES` list of these rows, which is how Trino answers many statements.
pub(crate) fn as_values<'a>(columns: &[(&'a str, Type)], rows: &[Row]) -> Vec<(&'a str, Type)> {
    let narrowed = |position: usize, ty: &Type| {
        let lengths = rows.iter().filter_map(|row| Some(row.get(position)?.as_str()?.chars().count() as u64));
        match ty {
            Type::Bigint if !rows.is_empty() => Type::Integer,
            _ => lengths.max().map_or(ty.clone(), Type::varchar),
        }
    };
    columns.iter().enumerate().map(|(position, (name, ty))| (*name, narrowed(position, ty))).collect()
}

/// A row's missing last cells are NULL.
pub(crate) fn batch_of_rows<'a>(types: impl Iterator<Item = &'a Type>, rows: &[Row]) -> Result<RecordBatch> {
    let columns = types.enumerate().map(|(position, ty)| {
        arrow_form::to_array(ty, rows.iter().map(|row| row.get(position).unwrap_or(&Value::Null)))
    });
    arrow_form::batch(columns.collect::<Result<_>>()?, rows.len())
}

pub(crate) fn optional_text(text: Option<&str>) -> Value {
    text.map_or(Value::Null, Value::text)
}
