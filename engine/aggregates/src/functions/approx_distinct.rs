//! `approx_distinct`, by HyperLogLog with Trino's hash and number of registers.

use std::f64::consts::LN_2;
use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryViewBuilder, Int64Array};
use lakegate_types::{Result, Type, bail};

use super::hash::hashes;
use crate::mechanism::{Aggregate, Cell, Rows, States, allocated};
use crate::registry::Declarations;

const DEFAULT_ERROR: f64 = 0.023;
const ERRORS: RangeInclusive<f64> = 0.004_062_5..=0.26;

pub(super) fn declare(all: &mut Declarations) {
    for signature in ["approx_distinct(T: comparable) -> bigint", "approx_distinct(T: comparable, double) -> bigint"] {
        all.aggregate(signature, |call| Ok(Arc::new(ApproxDistinct(call.inputs[0].clone()))));
    }
}

struct ApproxDistinct(Type);

impl Aggregate for ApproxDistinct {
    fn start(&self) -> Box<dyn States> {
        Box::new(Sketches { ty: self.0.clone(), groups: Vec::new(), bytes: 0 })
    }

    fn depends_on_order(&self) -> bool {
        false
    }
}

struct Sketches {
    ty: Type,
    groups: Vec<Sketch>,
    bytes: usize,
}

impl Sketches {
    #[inline]
    fn change(&mut self, group: usize, change: impl FnOnce(&mut Sketch)) {
        let sketch = &mut self.groups[group];
        self.bytes -= sketch.size();
        change(sketch);
        self.bytes += sketch.size();
    }
}

impl States for Sketches {
    fn update(&mut self, inputs: &[ArrayRef], rows: &Rows<'_>) -> Result<()> {
        self.groups.resize_with(rows.group_count, Sketch::default);
        let hashes = hashes(&inputs[0], &self.ty)?;
        let errors = (inputs.len() > 1).then(|| f64::reader(&inputs[1..]));
        let mut invalid = None;
        rows.without_nulls_in(inputs).for_each(|row, group| {
            self.change(group, |sketch| {
                if sketch.index_bits == 0 {
                    let error = errors.as_ref().map_or(DEFAULT_ERROR, |error_of| error_of(row));
                    if !ERRORS.contains(&error) {
                        invalid = Some(error);
                        return;
                    }
                    sketch.index_bits = (1.04 / error).powi(2).log2().ceil().clamp(4.0, 16.0) as u8;
                }
                sketch.add(hashes[row]);
            });
        });
        let Some(error) = invalid else { return Ok(()) };
        bail!(InvalidFunctionArgument, "Max standard error must be in [{}, {}]: {error}", ERRORS.start(), ERRORS.end())
    }

    fn merge(&mut self, state: &[ArrayRef], rows: &Rows<'_>) -> Result<()> {
        self.groups.resize_with(rows.group_count, Sketch::default);
        let written = state[0].as_binary_view();
        let mut fit = true;
        rows.for_each(|row, group| self.change(group, |sketch| fit &= sketch.merge(written.value(row))));
        if !fit {
            bail!(InvalidFunctionArgument, "Max standard error must be the same for all rows");
        }
        Ok(())
    }

    fn into_state(mut self: Box<Self>, group_count: usize) -> Result<Vec<ArrayRef>> {
        self.groups.resize_with(group_count, Sketch::default);
        let (mut state, mut bytes) = (BinaryViewBuilder::with_capacity(group_count), Vec::new());
        for sketch in self.groups {
            sketch.write(&mut bytes);
            state.append_value(&bytes);
        }
        Ok(vec![Arc::new(state.finish())])
    }

    fn finish(mut self: Box<Self>, group_count: usize) -> Result<ArrayRef> {
        self.groups.resize_with(group_count, Sketch::default);
        Ok(Arc::new(Int64Array::from_iter_values(self.groups.iter().map(Sketch::estimate))))
    }

    fn size(&self) -> usize {
        allocated(&self.groups) + self.bytes
    }
}

/// It counts exactly, by keeping the hashes, until registers would take less room.
#[derive(Default)]
struct Sketch {
    /// 0 until the first value.
    index_bits: u8,
    /// Sorted.
    hashes: Vec<u64>,
    registers: Box<[u8]>,
}

impl Sketch {
    fn size(&self) -> usize {
        allocated(&self.hashes) + self.registers.len()
    }

    #[inline]
    fn add(&mut self, hash: u64) {
        let bits = self.index_bits;
        if let Some(register) = self.registers.get_mut((hash >> (64 - bits)) as usize) {
            *register = (*register).max(((hash << bits) | (1 << (bits - 1))).leading_zeros() as u8 + 1);
        } else if let Err(position) = self.hashes.binary_search(&hash) {
            self.hashes.insert(position, hash);
            if size_of_val(&self.hashes[..]) > 1 << bits {
                self.use_registers();
            }
        }
    }

    fn use_registers(&mut self) {
        if self.registers.is_empty() {
            self.registers = vec![0; 1 << self.index_bits].into();
            std::mem::take(&mut self.hashes).into_iter().for_each(|hash| self.add(hash));
        }
    }

    fn write(&self, bytes: &mut Vec<u8>) {
        bytes.clear();
        bytes.extend([self.index_bits, self.registers.is_empty().into()]);
        bytes.extend(self.hashes.iter().flat_map(|hash| hash.to_le_bytes()));
        bytes.extend(&self.registers);
    }

    /// False if the written sketch has another number of registers.
    fn merge(&mut self, written: &[u8]) -> bool {
        let &[index_bits @ (1..), is_exact, ref contents @ ..] = written else { return true };
        if self.index_bits == 0 {
            self.index_bits = index_bits;
        }
        if is_exact == 1 {
            contents.as_chunks().0.iter().for_each(|hash| self.add(u64::from_le_bytes(*hash)));
            return true;
        }
        self.use_registers();
        self.registers.iter_mut().zip(contents).for_each(|(own, other)| *own = (*own).max(*other));
        self.index_bits == index_bits
    }

    /// For few values it counts empty registers, and for many it is the classic estimate, both as in Trino. In
    /// between, where Trino corrects the bias from tables, it is Ertl's estimate (arXiv:1702.01284).
    fn estimate(&self) -> i64 {
        if self.registers.is_empty() {
            return self.hashes.len() as i64;
        }
        let count = self.registers.len() as f64;
        let empty = self.registers.iter().filter(|register| **register == 0).count() as f64;
        let sum: f64 = self.registers.iter().map(|register| 1.0 / (1_u64 << register) as f64).sum();
        let alpha = match self.index_bits {
            4 => 0.673,
            5 => 0.697,
            6 => 0.709,
            _ => 0.7213 / (1.0 + 1.079 / count),
        };
        let classic = alpha * count * count / sum;
        let estimate = if empty > 0.4 * count {
            count * (count / empty).ln()
        } else if classic > 5.0 * count {
            classic
        } else {
            let share = empty / count;
            let sigma = share + (1..8).map(|k| share.powi(1 << k) * f64::from(1 << (k - 1))).sum::<f64>();
            count * count / (2.0 * LN_2) / (count * sigma + sum - empty)
        };
        estimate.round() as i64
    }
}
