//! Arrays and maps, with and without lambdas.
//!
//! Each function is written once for all element types: it works out which elements make up each row's result, and
//! Arrow then copies them in one pass. A lambda is called for many elements of many rows at a time.

mod build;
mod comparator_sort;
mod keys;
mod lambdas;
mod lists;
mod maps;
mod order;
mod reduce;
mod reshape;
mod search;
mod sets;

use arrow::array::ArrayRef;
pub(crate) use build::sequence_length;
use lakegate_types::{Result, Type};

use crate::Registry;
use crate::kernel::{Input, Kernel, arrays};

pub(crate) fn register(registry: &mut Registry) {
    build::register(registry);
    comparator_sort::register(registry);
    lambdas::register(registry);
    maps::register(registry);
    order::register(registry);
    reduce::register(registry);
    reshape::register(registry);
    search::register(registry);
    sets::register(registry);
}

/// A kernel that gives NULL for a NULL argument, and reads arrays and maps through [`lists::Lists`].
fn kernel(run: fn(&mut Input) -> Result<ArrayRef>) -> Kernel {
    arrays(run).strict().indirect()
}

/// Declares a function that compares the elements, or the keys, of its first argument, and so is given their type.
fn add_comparing(registry: &mut Registry, signature: &str, run: fn(&mut Input, &Type) -> Result<ArrayRef>) {
    registry.prepare(signature, move |call| {
        let ty = first_child(call.ty(0)).clone();
        Ok(arrays(move |input| run(input, &ty)).strict().indirect())
    });
}

/// The type of an array's elements, or of a map's keys.
fn first_child(ty: &Type) -> &Type {
    ty.children().first().copied().unwrap_or(&Type::Unknown)
}
