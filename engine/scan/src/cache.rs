//! The data cache: decoded pages of Parquet columns, in memory that no query is using.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;
use lakegate_types::Type;
use parking_lot::Mutex;

use crate::pages::Chunk;
use crate::source::Identity;

/// One column of one row group, read as one type.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    pub(crate) file: Identity,
    pub(crate) group: usize,
    pub(crate) leaf: usize,
    pub(crate) ty: Type,
}

/// Drops the chunks that were used longest ago.
pub struct DataCache {
    capacity: usize,
    /// What it may hold now.
    limit: AtomicUsize,
    bytes: AtomicUsize,
    entries: Mutex<Entries>,
}

#[derive(Default)]
struct Entries {
    /// With the time of the last use.
    chunks: HashMap<Key, (Arc<Chunk>, u64)>,
    clock: u64,
}

impl DataCache {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, limit: capacity.into(), bytes: 0.into(), entries: Mutex::default() }
    }

    /// Keeps the cache within `free` bytes, from now on.
    pub fn fit(&self, free: usize) {
        self.limit.store(free.min(self.capacity), Relaxed);
        if self.bytes.load(Relaxed) > free {
            self.evict(&mut self.entries.lock());
        }
    }

    fn evict(&self, entries: &mut Entries) {
        let (limit, mut bytes) = (self.limit.load(Relaxed), self.bytes.load(Relaxed));
        if bytes <= limit {
            return;
        }
        let mut uses: Vec<_> = entries.chunks.values().map(|(chunk, used)| (*used, chunk.bytes)).collect();
        uses.sort_unstable();
        // It makes room to spare, since this looks at every entry.
        let mut oldest_kept = 0;
        for (used, size) in uses {
            if bytes <= limit / 8 * 7 {
                break;
            }
            (bytes, oldest_kept) = (bytes - size, used + 1);
        }
        entries.chunks.retain(|_, (_, used)| *used >= oldest_kept);
        self.bytes.store(bytes, Relaxed);
    }

    pub(crate) fn get(&self, key: &Key) -> Option<Arc<Chunk>> {
        let Entries { chunks, clock } = &mut *self.entries.lock();
        let (chunk, used) = chunks.get_mut(key)?;
        *clock += 1;
        *used = *clock;
        Some(chunk.clone())
    }

    /// Adds `more` to what is known of a chunk.
    pub(crate) fn add(&self, key: Key, more: Chunk) {
        let entries = &mut *self.entries.lock();
        entries.clock += 1;
        let (chunk, used) = entries.chunks.entry(key).or_default();
        let before = chunk.bytes;
        Arc::make_mut(chunk).merge(more);
        *used = entries.clock;
        self.bytes.fetch_add(chunk.bytes - before, Relaxed);
        self.evict(entries);
    }
}

/// One query's use of the cache.
pub struct CacheUse {
    pub(crate) cache: Arc<DataCache>,
    /// The bytes that it may yet add. A scan that is larger than the cache so keeps its start there, and not nothing.
    allowance: AtomicUsize,
}

impl CacheUse {
    pub fn new(cache: Arc<DataCache>, most_added: usize) -> Self {
        Self { allowance: most_added.min(cache.limit.load(Relaxed) / 8 * 7).into(), cache }
    }

    pub(crate) fn admits(&self, bytes: usize) -> bool {
        self.allowance.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(bytes)).is_ok()
    }
}
