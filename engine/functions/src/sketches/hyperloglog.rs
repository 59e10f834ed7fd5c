//! HyperLogLog. The same hashes give the same bytes and the same estimate as in Trino.
//!
//! The bytes start with a format and the number of index bits. The sparse format goes on with a count of entries
//! and the entries. The dense one has the least register, four bits for each register's excess over that, and a
//! list of the registers for which four bits are too few, with what remains of them.

use std::sync::LazyLock;

use lakegate_types::{Result, bail};

use super::{Fields, Sketch};

/// The dense format of old tables, whose list has room for one register.
const OLD_DENSE: u8 = 1;
const SPARSE: u8 = 2;
const DENSE: u8 = 3;

const PREFIX_BITS: u32 = 26;
const ZEROS_BITS: u32 = u32::BITS - PREFIX_BITS;
const ZEROS_MASK: u32 = (1 << ZEROS_BITS) - 1;
const MAX_EXCESS: u8 = 15;

pub struct HyperLogLog {
    /// From 4 to 16.
    index_bits: u32,
    form: Form,
}

enum Form {
    /// In order, for each prefix of a hash, that prefix and then the most zeros that have followed it.
    Sparse(Vec<u32>),
    /// For each index, one more than the most zeros that have followed it.
    Dense(Box<[u8]>),
}

impl HyperLogLog {
    /// The index bits of `approx_set`.
    pub const SET_BITS: u32 = 12;

    pub fn new(index_bits: u32) -> Self {
        Self { index_bits: index_bits.clamp(4, 16), form: Form::Sparse(Vec::new()) }
    }

    #[inline]
    pub fn add(&mut self, hash: u64) {
        let bits = self.index_bits;
        match &mut self.form {
            Form::Dense(registers) => {
                raise(&mut registers[(hash >> (64 - bits)) as usize], zeros_after(hash, bits) + 1)
            }
            Form::Sparse(entries) => {
                let entry = (hash >> 32) as u32 & !ZEROS_MASK | zeros_after(hash, PREFIX_BITS);
                match entries.binary_search_by_key(&prefix(entry), |entry| prefix(*entry)) {
                    Ok(position) => entries[position] = entries[position].max(entry),
                    Err(position) => entries.insert(position, entry),
                }
                // Trino goes by the room that it has reserved, which starts at 1 and grows by 10.
                if (entries.len() - 1).next_multiple_of(10) + 1 > most_entries(bits) {
                    self.make_dense();
                }
            }
        }
    }

    pub fn make_dense(&mut self) {
        if let Form::Sparse(entries) = &self.form {
            let mut registers = vec![0; 1 << self.index_bits];
            add_entries(&mut registers, entries, self.index_bits);
            self.form = Form::Dense(registers.into());
        }
    }

    pub fn cardinality(&self) -> i64 {
        let from_empty = |empty: f64, count: f64| (count * (count / empty).ln()).round() as i64;
        let registers = match &self.form {
            Form::Dense(registers) => registers,
            Form::Sparse(entries) => {
                let prefixes = f64::from(1 << PREFIX_BITS);
                return from_empty(prefixes - entries.len() as f64, prefixes);
            }
        };
        let count = registers.len() as f64;
        let empty = registers.iter().filter(|register| **register == 0).count() as f64;
        if empty > 0.4 * count {
            return from_empty(empty, count);
        }
        let alpha = match self.index_bits {
            4 => 0.673,
            5 => 0.697,
            6 => 0.709,
            _ => 0.7213 / (1.0 + 1.079 / count),
        };
        let half_to_the = |register: &u8| f64::from_bits((1023 - u64::from(*register)) << 52);
        let estimate = alpha * count * count / registers.iter().map(half_to_the).sum::<f64>();
        (estimate - bias(self.index_bits, estimate)).round() as i64
    }
}

impl Sketch for HyperLogLog {
    const NAME: &str = "HyperLogLog";

    fn parse(bytes: &[u8]) -> Option<Self> {
        let mut fields = Fields(bytes);
        let format = fields.byte()?;
        let index_bits = fields.byte().map(u32::from).filter(|bits| (4..=16).contains(bits))?;
        let form = match format {
            SPARSE => Form::Sparse(parse_entries(&mut fields)?),
            DENSE | OLD_DENSE => Form::Dense(parse_registers(&mut fields, format, 1 << index_bits)?),
            _ => return None,
        };
        fields.0.is_empty().then_some(Self { index_bits, form })
    }

    fn write(self, out: &mut Vec<u8>) {
        match &self.form {
            Form::Sparse(entries) => {
                out.extend([SPARSE, self.index_bits as u8]);
                out.extend((entries.len() as u16).to_le_bytes());
                out.extend(entries.iter().flat_map(|entry| entry.to_le_bytes()));
            }
            Form::Dense(registers) => {
                let least = registers.iter().copied().min().unwrap_or(0);
                let excess = |register: u8| (register - least).min(MAX_EXCESS);
                out.extend([DENSE, self.index_bits as u8, least]);
                out.extend(registers.as_chunks().0.iter().map(|&[even, odd]| excess(even) << 4 | excess(odd)));
                let large: Vec<_> = (0..registers.len()).filter(|at| registers[*at] - least > MAX_EXCESS).collect();
                out.extend((large.len() as u16).to_le_bytes());
                out.extend(large.iter().flat_map(|at| (*at as u16).to_le_bytes()));
                out.extend(large.iter().map(|at| registers[*at] - least - MAX_EXCESS));
            }
        }
    }

    fn merge(&mut self, mut other: Self) -> Result<()> {
        if let (Form::Sparse(entries), Form::Sparse(more)) = (&mut self.form, &other.form) {
            entries.extend(more);
            // This sort merges the two runs in linear time.
            entries.sort();
            entries.dedup_by(|next, kept| {
                let same = prefix(*next) == prefix(*kept);
                if same {
                    *kept = *next;
                }
                same
            });
            if entries.len() > most_entries(self.index_bits) {
                self.make_dense();
            }
            return Ok(());
        }
        if self.index_bits != other.index_bits {
            let (own, other) = (1 << self.index_bits, 1 << other.index_bits);
            bail!(GenericInternalError, "Cannot merge HLLs with different number of buckets: {own} vs {other}");
        }
        if matches!(self.form, Form::Sparse(_)) {
            std::mem::swap(self, &mut other);
        }
        if let Form::Dense(registers) = &mut self.form {
            match &other.form {
                Form::Sparse(entries) => add_entries(registers, entries, self.index_bits),
                Form::Dense(more) => registers.iter_mut().zip(more).for_each(|(own, more)| *own = (*own).max(*more)),
            }
        }
        Ok(())
    }

    #[inline]
    fn size(&self) -> usize {
        match &self.form {
            Form::Sparse(entries) => entries.capacity() * size_of::<u32>(),
            Form::Dense(registers) => registers.len(),
        }
    }
}

/// With more, the dense form takes less of Trino's memory.
fn most_entries(index_bits: u32) -> usize {
    (1 << index_bits) / 8 + 4
}

fn prefix(entry: u32) -> u32 {
    entry >> ZEROS_BITS
}

#[inline]
fn zeros_after(hash: u64, bits: u32) -> u32 {
    (hash << bits | 1 << (bits - 1)).leading_zeros()
}

#[inline]
fn raise(register: &mut u8, value: u32) {
    *register = (*register).max(value as u8);
}

fn add_entries(registers: &mut [u8], entries: &[u32], index_bits: u32) {
    let rest_of_prefix = PREFIX_BITS - index_bits;
    for entry in entries {
        let zeros = (entry << index_bits).leading_zeros();
        let zeros = if zeros < rest_of_prefix { zeros } else { rest_of_prefix + (entry & ZEROS_MASK) };
        raise(&mut registers[(entry >> (32 - index_bits)) as usize], zeros + 1);
    }
}

fn parse_entries(fields: &mut Fields) -> Option<Vec<u32>> {
    let count = fields.short_count()?;
    let entries: Vec<_> = fields.several(count)?.iter().copied().map(u32::from_le_bytes).collect();
    let are_possible = entries.iter().all(|entry| entry & ZEROS_MASK <= 64 - PREFIX_BITS);
    (are_possible && entries.is_sorted_by(|a, b| prefix(*a) < prefix(*b))).then_some(entries)
}

fn parse_registers(fields: &mut Fields, format: u8, count: usize) -> Option<Box<[u8]>> {
    const MOST: u8 = 64;
    let least = fields.byte().filter(|least| *least <= MOST)?;
    let pairs: Vec<_> =
        fields.several(count / 2)?.iter().map(|[pair]| [least + (pair >> 4), least + (pair & MAX_EXCESS)]).collect();
    let mut registers = pairs.into_flattened();
    let listed = if format == DENSE { fields.short_count()? } else { 1 };
    for (index, &[rest]) in fields.several(listed)?.iter().zip(fields.several(listed)?) {
        if format == OLD_DENSE && i16::from_le_bytes(*index) < 0 {
            continue;
        }
        let register = registers.get_mut(usize::from(u16::from_le_bytes(*index)))?;
        if *register == least + MAX_EXCESS {
            *register = register.checked_add(rest).filter(|register| *register <= MOST)?;
        }
    }
    Some(registers.into())
}

/// Index bits, a raw estimate and its bias, in order.
static BIASES: LazyLock<Vec<(u32, f64, f64)>> = LazyLock::new(|| {
    let parse = |line: &str| {
        let mut numbers = line.split(' ');
        Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
    };
    include_str!("hyperloglog_bias.txt").lines().filter_map(parse).collect()
});

/// Interpolates in the table. Outside it there is no bias.
fn bias(index_bits: u32, estimate: f64) -> f64 {
    let above = BIASES.partition_point(|&(bits, listed, _)| (bits, listed) < (index_bits, estimate));
    match BIASES.get(above.saturating_sub(1)..=above) {
        Some(&[(low_bits, low, low_bias), (high_bits, high, high_bias)]) if low_bits == high_bits => {
            (estimate - low) * (high_bias - low_bias) / (high - low) + low_bias
        }
        _ => 0.0,
    }
}
