//! How a table of generated rows becomes columns, statistics and batches.

use std::fmt::{self, Write};
use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, Int32Array, Int64Array, StringViewArray, StringViewBuilder};
use async_stream::try_stream;
use lakegate_connector::{BATCH_ROWS, BatchStream, ColumnInfo, ColumnStatistics, Statistics};
use lakegate_types::{Result, Type, Value, arrow_form, error};
use serde::{Deserialize, Serialize};
use tpchgen::dates::TPCHDate;

use crate::comments::{Comments, Draw};
use crate::text_pool::TextPool;

#[derive(Clone, Copy)]
pub(crate) struct Style {
    /// `l_orderkey` rather than `orderkey`.
    pub prefixed: bool,
    /// `decimal(12,2)` rather than `double`.
    pub decimal: bool,
}

/// One of `parts` equal stretches of a table, counted from 1.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Stretch {
    pub scale: f64,
    pub part: i32,
    pub parts: i32,
}

pub(crate) struct Definition<R> {
    pub prefix: &'static str,
    pub rows: f64,
    pub generate: fn(Stretch) -> Box<dyn Iterator<Item = R> + Send>,
    /// Trino's hidden column. The lines of an order share one, and so do the suppliers of a part.
    pub row_number: fn(&R) -> i64,
    pub first_row_number: i64,
    pub columns: Vec<Column<R>>,
}

pub(crate) struct Column<R> {
    name: &'static str,
    cell: Cell<R>,
    distinct: Option<f64>,
    bounds: Option<(i64, i64)>,
}

/// A column's type, and how to read it from a row. A `u32` is the length of a `varchar`.
pub(crate) enum Cell<R> {
    Key(fn(&R) -> i64),
    Integer(fn(&R) -> i32),
    Cents(fn(&R) -> i64),
    Date(fn(&R) -> TPCHDate),
    Word(u32, fn(&R) -> &str),
    Text(u32, fn(&R) -> &dyn fmt::Display),
    Comment(u32, fn(&R) -> &str, Draw),
}

impl<R> Cell<R> {
    pub(crate) fn named(self, name: &'static str) -> Column<R> {
        Column { name, cell: self, distinct: None, bounds: None }
    }
}

impl<R> Column<R> {
    /// Without this, the column is taken to differ in every row or to fill its bounds.
    pub(crate) fn distinct(self, count: impl Into<f64>) -> Self {
        Self { distinct: Some(count.into()), ..self }
    }

    pub(crate) fn between(self, least: i64, greatest: i64) -> Self {
        Self { bounds: Some((least, greatest)), ..self }
    }
}

/// A [`Definition`], whatever its rows.
pub(crate) trait Generated: Send + Sync {
    fn rows(&self) -> f64;
    fn columns(&self, style: Style) -> Vec<ColumnInfo>;
    fn statistics(&self, style: Style) -> Statistics;
    fn read(self: Box<Self>, stretch: Stretch, columns: Vec<usize>, limit: usize, style: Style) -> BatchStream;
}

impl<R: Send + 'static> Generated for Definition<R> {
    fn rows(&self) -> f64 {
        self.rows
    }

    fn columns(&self, style: Style) -> Vec<ColumnInfo> {
        let visible = self.columns.iter().map(|column| {
            let ty = match column.cell {
                Cell::Key(_) => Type::Bigint,
                Cell::Integer(_) => Type::Integer,
                Cell::Cents(_) if style.decimal => Type::decimal(12, 2),
                Cell::Cents(_) => Type::Double,
                Cell::Date(_) => Type::Date,
                Cell::Word(length, _) | Cell::Text(length, _) | Cell::Comment(length, ..) => {
                    Type::Varchar(Some(length))
                }
            };
            let prefix = if style.prefixed { self.prefix } else { "" };
            ColumnInfo { nullable: false, ..ColumnInfo::new(format!("{prefix}{}", column.name), ty) }
        });
        visible.chain([ColumnInfo { hidden: true, ..ColumnInfo::new("row_number", Type::Bigint) }]).collect()
    }

    fn statistics(&self, style: Style) -> Statistics {
        let columns = self.columns.iter().map(|column| {
            let value = |number| match column.cell {
                Cell::Cents(_) if !style.decimal => Value::Float(units(number)),
                _ => Value::Int(number),
            };
            let span = column.bounds.map(|(least, greatest)| (greatest - least + 1) as f64);
            ColumnStatistics {
                distinct: Some(column.distinct.or(span).unwrap_or(self.rows).min(self.rows)),
                null_fraction: Some(0.0),
                bounds: column.bounds.map(|(least, greatest)| (value(least), value(greatest))),
                row_bytes: None,
            }
        });
        Statistics { rows: Some(self.rows), columns: columns.collect() }
    }

    fn read(self: Box<Self>, stretch: Stretch, columns: Vec<usize>, limit: usize, style: Style) -> BatchStream {
        Box::pin(try_stream! {
            let mut comments = None;
            for position in &columns {
                if let Some(Column { cell: Cell::Comment(.., draw), .. }) = self.columns.get(*position) {
                    comments = Some(Comments::new(TextPool::shared().await?, *draw, self.first_row_number));
                }
            }
            let mut generated = (self.generate)(stretch).take(limit);
            let mut rows = Vec::new();
            loop {
                rows.clear();
                rows.extend(generated.by_ref().take(BATCH_ROWS));
                if rows.is_empty() {
                    break;
                }
                let arrays: Result<_> =
                    columns.iter().map(|position| self.array(*position, &rows, style, &mut comments)).collect();
                yield arrow_form::batch(arrays?, rows.len())?;
                tokio::task::yield_now().await;
            }
        })
    }
}

impl<R> Definition<R> {
    fn array(&self, position: usize, rows: &[R], style: Style, comments: &mut Option<Comments>) -> Result<ArrayRef> {
        let row_number = Cell::Key(self.row_number);
        let each = rows.iter();
        Ok(match self.columns.get(position).map_or(&row_number, |column| &column.cell) {
            Cell::Cents(get) if !style.decimal => Arc::new(Float64Array::from_iter_values(each.map(get).map(units))),
            Cell::Key(get) | Cell::Cents(get) => Arc::new(Int64Array::from_iter_values(each.map(get))),
            Cell::Integer(get) => Arc::new(Int32Array::from_iter_values(each.map(get))),
            Cell::Date(get) => Arc::new(Int32Array::from_iter_values(each.map(|row| get(row).to_unix_epoch()))),
            Cell::Word(_, get) => Arc::new(StringViewArray::from_iter_values(each.map(get))),
            Cell::Text(_, get) => {
                let (mut array, mut text) = (StringViewBuilder::with_capacity(rows.len()), String::new());
                for row in each {
                    text.clear();
                    _ = write!(text, "{}", get(row));
                    array.append_value(&text);
                }
                Arc::new(array.finish())
            }
            Cell::Comment(_, get, _) => {
                let comments = comments.as_mut().ok_or_else(|| error!(GenericInternalError, "No text pool"))?;
                let mut array = StringViewBuilder::with_capacity(rows.len());
                each.for_each(|row| comments.next((self.row_number)(row), get(row), |text| array.append_value(text)));
                Arc::new(array.finish())
            }
        })
    }
}

fn units(cents: i64) -> f64 {
    cents as f64 / 100.0
}
