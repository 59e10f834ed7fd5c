//! Keeping a call's patterns compiled from row to row and from batch to batch.

use std::sync::Arc;

use foldhash::HashMap;
use lakegate_types::Result;
use parking_lot::Mutex;

use super::matcher::Matcher;
use crate::kernel::Call;
use crate::strings::{Padding, padding};

/// What one thread keeps for a column of patterns before it starts afresh.
const MAX_KEPT_BYTES: usize = 64 << 20;
/// An allowance for the states that a matcher learns as it runs.
const GROWTH_BYTES: usize = 16 << 10;

#[derive(Default)]
struct Kept {
    places: HashMap<String, usize>,
    matchers: Vec<Result<Matcher>>,
    bytes: usize,
}

impl Kept {
    fn place(&mut self, pattern: &str) -> usize {
        if let Some(&place) = self.places.get(pattern) {
            return place;
        }
        if self.bytes > MAX_KEPT_BYTES {
            *self = Self::default();
        }
        let (matcher, place) = (Matcher::new(pattern), self.matchers.len());
        self.bytes += GROWTH_BYTES + pattern.len() + matcher.as_ref().map_or(0, Matcher::size);
        self.matchers.push(matcher);
        self.places.insert(pattern.to_owned(), place);
        place
    }
}

/// The patterns of a call's second argument. Each batch has a clone, which borrows a set of matchers for itself, so
/// threads share nothing while they search.
pub(super) struct Patterns {
    idle: Arc<Mutex<Vec<Kept>>>,
    borrowed: Option<Kept>,
    is_constant: bool,
    padded: Padding,
}

impl Patterns {
    pub(super) fn new(call: &Call) -> Self {
        let is_constant = call.constant(1).is_some();
        Self { idle: Arc::default(), borrowed: None, is_constant, padded: padding(call.ty(1)) }
    }

    #[inline]
    pub(super) fn get(&mut self, pattern: &str) -> Result<&mut Matcher> {
        let kept = self.borrowed.get_or_insert_with(|| self.idle.lock().pop().unwrap_or_default());
        let place = if self.is_constant && !kept.matchers.is_empty() { 0 } else { kept.place(self.padded.of(pattern)) };
        kept.matchers[place].as_mut().map_err(|error| error.clone())
    }
}

impl Clone for Patterns {
    fn clone(&self) -> Self {
        Self { idle: self.idle.clone(), borrowed: None, is_constant: self.is_constant, padded: self.padded.clone() }
    }
}

impl Drop for Patterns {
    fn drop(&mut self) {
        self.idle.lock().extend(self.borrowed.take());
    }
}
