//! What a manifest records about each column of a file.

use std::collections::BTreeMap;

/// The columns of a file of position deletes.
pub(crate) const DELETED_PATH_ID: i32 = i32::MAX - 101;
pub(crate) const DELETED_POSITION_ID: i32 = i32::MAX - 102;

const NO_COUNT: u64 = u64::MAX;

#[derive(Clone, Copy, Default)]
pub(crate) struct Metrics<'a> {
    pub(crate) size: Option<u64>,
    pub(crate) values: Option<u64>,
    pub(crate) nulls: Option<u64>,
    pub(crate) nans: Option<u64>,
    /// In the binary form for single values.
    pub(crate) lower: Option<&'a [u8]>,
    pub(crate) upper: Option<&'a [u8]>,
}

/// All of a file's, in two allocations.
pub(crate) struct ColumnMetrics {
    /// Sorted by id.
    columns: Box<[Packed]>,
    bounds: Box<[u8]>,
}

struct Packed {
    id: i32,
    counts: [u64; 4],
    /// Where the lower bound starts, where the upper one does, and where that ends.
    edges: [u32; 3],
    bounded: [bool; 2],
}

impl ColumnMetrics {
    pub(crate) fn new(columns: &BTreeMap<i32, Metrics<'_>>) -> Self {
        let mut bounds = Vec::new();
        let pack = |(id, metrics): (&i32, &Metrics)| Packed {
            id: *id,
            counts: [metrics.size, metrics.values, metrics.nulls, metrics.nans].map(|count| count.unwrap_or(NO_COUNT)),
            edges: [None, metrics.lower, metrics.upper].map(|bound| {
                bounds.extend_from_slice(bound.unwrap_or_default());
                bounds.len() as u32
            }),
            bounded: [metrics.lower.is_some(), metrics.upper.is_some()],
        };
        Self { columns: columns.iter().map(pack).collect(), bounds: bounds.into() }
    }

    pub(crate) fn get(&self, id: i32) -> Option<Metrics<'_>> {
        let place = self.columns.binary_search_by_key(&id, |column| column.id).ok()?;
        Some(self.unpack(&self.columns[place]))
    }

    /// In the order of their field ids.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (i32, Metrics<'_>)> {
        self.columns.iter().map(|column| (column.id, self.unpack(column)))
    }

    pub(crate) fn weight(&self) -> usize {
        size_of_val(&*self.columns) + self.bounds.len()
    }

    fn unpack(&self, column: &Packed) -> Metrics<'_> {
        let [size, values, nulls, nans] = column.counts.map(|count| (count != NO_COUNT).then_some(count));
        let [lower, upper] = [0, 1].map(|end| {
            let range = column.edges[end] as usize..column.edges[end + 1] as usize;
            self.bounds.get(range).filter(|_| column.bounded[end])
        });
        Metrics { size, values, nulls, nans, lower, upper }
    }
}
