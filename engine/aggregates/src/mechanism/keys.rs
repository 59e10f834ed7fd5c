//! Values of any type as bytes that compare as the values do.

use std::cmp::Ordering;

use arrow::array::{ArrayRef, AsArray, BinaryViewArray};
use arrow::compute::SortOptions;
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, SortField};
use lakegate_functions::comparison::{key_with_nan, sort_key};
use lakegate_types::{Result, Type};

/// Which end of the order is wanted. NaN, and NULL inside a value, lie at the other end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Extreme {
    Least,
    Greatest,
}

impl Extreme {
    /// The order in which the wanted end comes first.
    #[inline]
    pub(crate) fn compare(self, left: &[u8], right: &[u8]) -> Ordering {
        if self == Self::Least { left.cmp(right) } else { right.cmp(left) }
    }
}

/// Keys from different batches can be compared if they were made in the same way.
pub(crate) enum Keys {
    Plain(BinaryViewArray),
    Encoded(arrow::row::Rows),
}

impl Keys {
    /// The bytes of a NULL mean nothing.
    pub(crate) fn of_column(column: &ArrayRef, ty: &Type, extreme: Extreme) -> Result<Self> {
        let column = key_with_nan(column, ty, f64::NAN.copysign(if extreme == Extreme::Least { 1.0 } else { -1.0 }))?;
        match column.data_type() {
            DataType::Utf8View => Ok(Self::Plain(column.as_string_view().clone().to_binary_view())),
            DataType::BinaryView => Ok(Self::Plain(column.as_binary_view().clone())),
            _ => Self::encode(&[column], [SortOptions::new(false, extreme == Extreme::Greatest)]),
        }
    }

    pub(crate) fn of_columns(
        columns: &[ArrayRef],
        types: &[Type],
        options: impl IntoIterator<Item = SortOptions>,
    ) -> Result<Self> {
        let options: Vec<_> = options.into_iter().take(columns.len()).collect();
        let keys = columns.iter().zip(types).zip(&options);
        let keys = keys.map(|((column, ty), order)| sort_key(column, ty, order.nulls_first));
        Self::encode(&keys.collect::<Result<Vec<_>>>()?, options)
    }

    fn encode(columns: &[ArrayRef], options: impl IntoIterator<Item = SortOptions>) -> Result<Self> {
        let types = columns.iter().map(|column| column.data_type().clone());
        let fields = types.zip(options).map(|(ty, options)| SortField::new_with_options(ty, options));
        Ok(Self::Encoded(RowConverter::new(fields.collect())?.convert_columns(columns)?))
    }

    #[inline]
    pub(crate) fn get(&self, row: usize) -> &[u8] {
        match self {
            Self::Plain(bytes) => bytes.value(row),
            Self::Encoded(rows) => rows.row(row).data(),
        }
    }
}
