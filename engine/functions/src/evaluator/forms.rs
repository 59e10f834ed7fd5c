//! The kernels of SQL's own forms that evaluate all their arguments.

use std::sync::Arc;

use arrow::array::{Array, AsArray, StructArray, new_empty_array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{interleave, is_null, not};
use lakegate_types::arrow_form::{list_array, row_array};
use lakegate_types::{Type, error};

use crate::kernel::{Kernel, arrays, check_elements, with_nulls};

pub(super) fn negation() -> Kernel {
    arrays(|input| Ok(Arc::new(not(input.array(0)?.as_boolean())?))).cheap().infallible()
}

pub(super) fn null_test() -> Kernel {
    arrays(|input| Ok(Arc::new(is_null(&input.array(0)?)?))).cheap().infallible()
}

pub(super) fn array() -> Kernel {
    let kernel = arrays(|input| {
        let (args, rows) = (input.args, input.rows);
        check_elements(args.len() * rows)?;
        let elements = match input.result {
            Type::Array(element) if args.is_empty() => new_empty_array(&element.arrow()),
            _ => {
                let sources = (0..rows).flat_map(|row| args.iter().map(move |arg| arg.index(row)).enumerate());
                let arrays: Vec<&dyn Array> = args.iter().map(|arg| arg.array().as_ref()).collect();
                interleave(&arrays, &sources.collect::<Vec<_>>())?
            }
        };
        list_array(OffsetBuffer::from_repeated_length(args.len(), rows), elements, None)
    });
    kernel.infallible()
}

pub(super) fn row() -> Kernel {
    arrays(|input| row_array(input.args.iter().map(|arg| arg.expand(input.rows)).collect::<Result<_, _>>()?, None))
        .infallible()
}

pub(super) fn field(index: usize) -> Kernel {
    let kernel = arrays(move |input| {
        let rows = input.arg(0)?;
        let field = rows.downcast::<StructArray>()?.columns().get(index);
        let field = field.ok_or_else(|| error!(GenericInternalError, "The row has no field {index}"))?;
        rows.with_array(with_nulls(field.clone(), rows.array().nulls())?).expand(input.rows)
    });
    kernel.cheap().infallible()
}
