//! `CAST` and `TRY_CAST`.

mod addresses;
mod digits;
mod nested;
mod numbers;
mod text;

use std::sync::Arc;

use arrow::array::new_null_array;
use lakegate_plan::Environment;
use lakegate_types::{Result, Type, error};

pub use digits::ascii_digits;
pub(crate) use nested::check_keys;
pub(crate) use numbers::{out_of_range, range};
pub use text::{check_length, parse_float, write_double, write_real};

use crate::kernel::{Kernel, arrays};

/// Whether Trino has this cast.
pub fn can_cast(from: &Type, to: &Type) -> bool {
    find(from, to).is_some()
}

/// The cast's kernel, or `None` if it only relabels the values.
pub fn kernel(from: &Type, to: &Type, environment: &Arc<Environment>) -> Result<Option<Kernel>> {
    find(from, to).ok_or_else(|| error!(TypeMismatch, "Cannot cast {from} to {to}"))?.kernel(environment)
}

type Prepare = dyn FnOnce(&Arc<Environment>) -> Result<Kernel>;

/// How values of one type become values of another.
pub enum Cast {
    /// The stored form stays as it is.
    Relabel,
    Kernel(Kernel),
    /// A kernel that depends on the session.
    Prepared(Box<Prepare>),
}

impl Cast {
    pub fn prepared(prepare: impl FnOnce(&Arc<Environment>) -> Result<Kernel> + 'static) -> Self {
        Self::Prepared(Box::new(prepare))
    }

    fn kernel(self, environment: &Arc<Environment>) -> Result<Option<Kernel>> {
        match self {
            Self::Relabel => Ok(None),
            Self::Kernel(kernel) => Ok(Some(kernel)),
            Self::Prepared(prepare) => prepare(environment).map(Some),
        }
    }
}

/// Each family's casts. One answers `None` for a pair of types that is not its own, or has no cast.
const FAMILIES: &[fn(&Type, &Type) -> Option<Cast>] = &[
    // One per line.
    addresses::find,
    crate::datetime::find_cast,
    crate::json::find_cast,
    crate::number::find_cast,
    crate::sketches::find_cast,
    crate::variant::find_cast,
    nested::find,
    numbers::find,
    text::find,
];

fn find(from: &Type, to: &Type) -> Option<Cast> {
    if from == to {
        return Some(Cast::Relabel);
    }
    if *from == Type::Unknown {
        let nulls = arrays(|input| Ok(new_null_array(&input.result.arrow(), input.rows)));
        return Some(Cast::Kernel(nulls.infallible().cheap()));
    }
    // Parsing a `char` ignores its padding, as its stored form does.
    let as_varchar = matches!(from, Type::Char(_)) && reads_like_varchar(to);
    let from = if as_varchar { &Type::VARCHAR } else { from };
    FAMILIES.iter().find_map(|find| find(from, to))
}

fn reads_like_varchar(to: &Type) -> bool {
    use Type::*;
    to.is_numeric() || matches!(to, Boolean | Date | Timestamp(_) | TimestampTz(_))
}

/// `TRY_CAST`, which turns every error of the cast itself into NULL.
pub(crate) fn or_null(cast: Kernel) -> Kernel {
    let kernel = arrays(move |input| {
        input.failures.catching(
            input.rows,
            |_| true,
            |failures| cast.call(input.args, input.rows, input.result, failures),
        )
    });
    kernel.infallible()
}
