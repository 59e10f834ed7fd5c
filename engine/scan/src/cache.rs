//! The data cache: decoded pages of Parquet columns, in memory that no query is using.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use foldhash::HashMap;
use lakegate_types::Type;
use parking_lot::Mutex;

use crate::blocks::{ByteCache, DiskCache};
use crate::pages::Chunk;
use crate::source::Identity;

/// Enough for a lookup. An export is seldom repeated, and should not push out what other queries read.
const MOST_ADDED_BY_COPY: usize = 32 << 20;
/// The system keeps the disk's blocks in memory too, so few need to be here.
const MOST_BLOCKS_IN_MEMORY: usize = 128 << 20;
/// About what an entry takes besides its arrays. For a tiny file, that is the larger part.
const ENTRY_BYTES: usize = 768;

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
    pub capacity: usize,
    /// What it may hold now.
    limit: AtomicUsize,
    bytes: AtomicUsize,
    entries: Mutex<Entries>,
    pub counts: CacheCounts,
    pub remote: ByteCache,
}

/// How many entries were found in a cache, and how many were looked for in vain.
#[derive(Default)]
pub struct CacheCounts {
    pub hits: AtomicU64,
    pub misses: AtomicU64,
}

impl CacheCounts {
    pub(crate) fn count(&self, is_hit: bool) {
        if is_hit { &self.hits } else { &self.misses }.fetch_add(1, Relaxed);
    }
}

#[derive(Default)]
struct Entries {
    /// With the time of the last use.
    chunks: HashMap<Key, (Arc<Chunk>, u64)>,
    clock: u64,
}

impl DataCache {
    /// `memory` is for pages and blocks together.
    pub fn new(memory: usize, disk: DiskCache) -> Self {
        let remote = ByteCache::new(disk, (memory / 8).min(MOST_BLOCKS_IN_MEMORY));
        let (capacity, counts) = (memory - remote.memory_capacity, CacheCounts::default());
        Self { capacity, limit: capacity.into(), bytes: 0.into(), entries: Mutex::default(), counts, remote }
    }

    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }

    /// Keeps the cache within `free` bytes, from now on.
    pub fn fit(&self, free: usize) {
        self.limit.store(free.min(self.capacity), Relaxed);
        if self.bytes() + self.remote.memory_capacity > free && self.remote.memory_bytes() > 0 {
            self.remote.release_memory();
        }
        if self.bytes() > free {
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
        let chunk = Arc::make_mut(chunk);
        chunk.bytes = before.max(ENTRY_BYTES);
        chunk.merge(more);
        *used = entries.clock;
        self.bytes.fetch_add(chunk.bytes - before, Relaxed);
        self.evict(entries);
    }
}

/// One query's use of the cache.
pub struct CacheUse {
    pub(crate) cache: Arc<DataCache>,
    /// The bytes that it may yet add. A scan that is larger than the cache so keeps its start there, and not nothing.
    allowance: Arc<AtomicUsize>,
    counts: Arc<CacheCounts>,
    pub(crate) purpose: Purpose,
}

/// Why a query reads.
#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Purpose {
    /// It hands rows on as it reads them.
    Copy,
    Compute,
    /// It is there to fill the caches, so it waits for the disk where another query would skip it.
    WarmUp,
}

impl CacheUse {
    pub fn new(cache: Arc<DataCache>, purpose: Purpose) -> Self {
        let most_added = if purpose == Purpose::Copy { MOST_ADDED_BY_COPY } else { usize::MAX };
        let allowance = Arc::new(most_added.min(cache.limit.load(Relaxed) / 8 * 7).into());
        Self { allowance, cache, counts: Arc::default(), purpose }
    }

    /// The same use, for a scan that keeps its own counts.
    pub fn counted_in(&self, counts: Arc<CacheCounts>) -> Self {
        Self { cache: self.cache.clone(), allowance: self.allowance.clone(), counts, purpose: self.purpose }
    }

    pub(crate) fn count(&self, is_hit: bool) {
        self.cache.counts.count(is_hit);
        self.counts.count(is_hit);
    }

    pub(crate) fn admits(&self, bytes: usize) -> bool {
        self.allowance.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(bytes)).is_ok()
    }
}
