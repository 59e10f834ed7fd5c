//! Matching delete files to the data files that they apply to, in time that is linear in the number of both.

use std::collections::HashMap;

use lakegate_types::Value;

use crate::entries::Kind;
use crate::metrics::DELETED_PATH_ID;
use crate::partition;
use crate::planning::Listed;

/// The data files that a delete file may apply to.
#[derive(PartialEq, Eq, Hash)]
enum Scope<'a> {
    File(&'a str),
    Partition(i32, Vec<Value>),
    Table,
}

/// What is in one scope.
struct Members<'a> {
    oldest: i64,
    /// Sorted.
    paths: Vec<&'a str>,
    /// Places in [`Matched::sets`].
    sets: Vec<usize>,
}

/// Delete files of one scope and kind, with the same keys.
pub(crate) struct Set<'a> {
    pub(crate) kind: Kind,
    /// Sorted field ids.
    pub(crate) keys: Vec<i32>,
    pub(crate) files: Vec<Listed<'a>>,
    reach: i64,
}

#[derive(Default)]
pub(crate) struct Matched<'a> {
    pub(crate) sets: Vec<Set<'a>>,
    scopes: HashMap<Scope<'a>, Members<'a>>,
}

/// A delete file applies to data whose sequence number is below this. Positions may be those of the same commit's
/// rows, but keys remove only older ones.
pub(crate) fn reach(deletes: &Listed<'_>) -> i64 {
    deletes.sequence().saturating_add((deletes.entry.kind != Kind::EqualityDeletes).into())
}

fn partition_of<'a>(file: &Listed<'a>) -> Scope<'a> {
    Scope::Partition(file.manifest.partition_spec_id, partition::identity(file.partition, file.entry))
}

fn scopes_of<'a>(data: &Listed<'a>) -> [Scope<'a>; 3] {
    [Scope::File(&data.entry.path), partition_of(data), Scope::Table]
}

impl<'a> Matched<'a> {
    pub(crate) fn new(data: &[Listed<'a>], deletes: impl Iterator<Item = Listed<'a>>) -> Self {
        let mut matched = Self::default();
        let mut deletes = deletes.peekable();
        if deletes.peek().is_none() {
            return matched;
        }
        for file in data {
            for scope in scopes_of(file) {
                let empty = || Members { oldest: i64::MAX, paths: Vec::new(), sets: Vec::new() };
                let members = matched.scopes.entry(scope).or_insert_with(empty);
                members.oldest = members.oldest.min(file.sequence());
                members.paths.push(&file.entry.path);
            }
        }
        matched.scopes.values_mut().for_each(|members| members.paths.sort_unstable());
        deletes.for_each(|file| matched.add(file));
        matched
    }

    fn add(&mut self, file: Listed<'a>) {
        let kind = file.entry.kind;
        let scope = match (kind, file.entry.target()) {
            (Kind::EqualityDeletes, _) if file.partition.iter().all(partition::is_void) => Scope::Table,
            (Kind::EqualityDeletes, _) | (_, None) => partition_of(&file),
            (_, Some(path)) => Scope::File(path),
        };
        let Some(members) = self.scopes.get_mut(&scope) else { return };
        if reach(&file) <= members.oldest || (kind == Kind::PositionDeletes && !may_name_any(&file, &members.paths)) {
            return;
        }
        let keys = file.entry.equality_ids.as_deref().filter(|_| kind == Kind::EqualityDeletes);
        let mut keys = keys.unwrap_or_default().to_vec();
        keys.sort_unstable();
        keys.dedup();
        // Each vector is a set of its own.
        let like = |set: &Set| set.kind == kind && set.keys == keys && kind != Kind::DeletionVector;
        let place = members.sets.iter().copied().find(|place| like(&self.sets[*place])).unwrap_or_else(|| {
            members.sets.push(self.sets.len());
            self.sets.push(Set { kind, keys, files: Vec::new(), reach: i64::MIN });
            self.sets.len() - 1
        });
        let set = &mut self.sets[place];
        set.reach = set.reach.max(reach(&file));
        set.files.push(file);
    }

    /// The places of the sets that may remove rows of `data`.
    pub(crate) fn of(&self, data: &Listed<'a>) -> Vec<usize> {
        if self.sets.is_empty() {
            return Vec::new();
        }
        let members = scopes_of(data).map(|scope| self.scopes.get(&scope));
        let sets = members.into_iter().flatten().flat_map(|members| members.sets.iter().copied());
        let mut sets: Vec<_> = sets.filter(|place| self.sets[*place].reach > data.sequence()).collect();
        // A vector holds all of its file's earlier position deletes.
        if sets.iter().any(|place| self.sets[*place].kind == Kind::DeletionVector) {
            sets.retain(|place| self.sets[*place].kind != Kind::PositionDeletes);
        }
        sets
    }
}

/// Whether the bounds of a file of position deletes hold any of `paths`.
fn may_name_any(deletes: &Listed<'_>, paths: &[&str]) -> bool {
    let bounds = deletes.entry.metrics.get(DELETED_PATH_ID).unwrap_or_default();
    let first = bounds.lower.map_or(0, |lower| paths.partition_point(|path| path.as_bytes() < lower));
    paths.get(first).is_some_and(|path| bounds.upper.is_none_or(|upper| path.as_bytes() <= upper))
}
