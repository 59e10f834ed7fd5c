//! The order of an array's elements, and the least and greatest of them.

use std::cmp::Ordering;

use arrow::array::ArrayRef;
use lakegate_types::{Result, Type};
use rand::seq::SliceRandom;

use super::keys::{Key, Keys};
use super::lists::{ABSENT, Lists, gather, per_row, select};
use super::{add_comparing, kernel};
use crate::Registry;
use crate::kernel::Input;

pub(super) fn register(registry: &mut Registry) {
    registry.add("reverse(array(E)) -> array(E)", kernel(|input| permute(input, &mut <[u32]>::reverse)));
    registry.add("shuffle(array(E)) -> array(E)", kernel(shuffle)).nondeterministic();
    add_comparing(registry, "array_sort(array(E: orderable)) -> array(E)", sort);
    add_comparing(registry, "array_min(array(T: orderable)) -> T", |input, ty| extreme(input, ty, Ordering::Less));
    add_comparing(registry, "array_max(array(T: orderable)) -> T", |input, ty| extreme(input, ty, Ordering::Greater));
}

fn permute(input: &mut Input, rearrange: &mut dyn FnMut(&mut [u32])) -> Result<ArrayRef> {
    let lists = Lists::of(input.arg(0)?)?;
    select(input, &lists.values, &mut |row, out| {
        let start = out.len();
        out.extend(lists.range(row));
        rearrange(&mut out[start..]);
        Ok(())
    })
}

fn shuffle(input: &mut Input) -> Result<ArrayRef> {
    let mut random = rand::rng();
    permute(input, &mut |elements| elements.shuffle(&mut random))
}

fn sort(input: &mut Input, ty: &Type) -> Result<ArrayRef> {
    let keys = Keys::of(&Lists::of(input.arg(0)?)?.values, ty)?;
    // The index breaks ties, which makes the sort stable without the buffer that a stable sort allocates.
    permute(input, &mut |elements| elements.sort_unstable_by_key(|&element| (keys.get(element), element)))
}

/// The first of equal elements wins, and NaN only if all are NaN. A NULL element makes the result NULL.
fn extreme(input: &mut Input, ty: &Type, better: Ordering) -> Result<ArrayRef> {
    let lists = Lists::of(input.arg(0)?)?;
    let keys = Keys::ordered(&lists.values, ty, better.is_gt())?;
    let indices = per_row(input, ABSENT, |row| {
        let (mut best, mut best_key) = (ABSENT, Key::Null);
        for element in lists.range(row) {
            match keys.get(element) {
                Key::Null => return Ok(ABSENT),
                key if best == ABSENT || key.cmp(&best_key) == better => (best, best_key) = (element, key),
                _ => {}
            }
        }
        Ok(best)
    })?;
    gather(&lists.values, indices)
}
