//! The q-digest of Shrivastava and others (arXiv:cs/0408039): counts for ranges of integers that nest as a binary
//! tree does. Only the ranges with a count are kept, as a list, and the tree is implied by their order.
//!
//! The bytes are a format, the accuracy, two fields for decay over time, the least and the greatest value, the number
//! of nodes, and the nodes, each after its children: its level and which children it has, its count, and a value in it.

use lakegate_types::{Result, bail};

use super::{Fields, Sketch};

const FORMAT: u8 = 0;
const HAS_LEFT: u8 = 1;
const HAS_RIGHT: u8 = 2;
const NODE_BYTES: usize = 17;
/// How many nodes may be added, beyond doubling them, before they are compressed.
const SPARE_NODES: usize = 256;

/// A number that a digest holds as an integer of the same order.
pub trait Ranked: Copy {
    fn to_rank(self) -> i64;
    fn from_rank(rank: i64) -> Self;
}

impl Ranked for i64 {
    fn to_rank(self) -> i64 {
        self
    }

    fn from_rank(rank: i64) -> Self {
        rank
    }
}

macro_rules! ranked_floats {
    ($($float:ty: $bits:ty,)*) => {$(
        impl Ranked for $float {
            fn to_rank(self) -> i64 {
                let bits = if self.is_nan() { Self::NAN } else { self }.to_bits() as $bits;
                (if bits < 0 { bits ^ <$bits>::MAX } else { bits }).into()
            }

            fn from_rank(rank: i64) -> Self {
                let rank = rank as $bits;
                Self::from_bits((if rank < 0 { rank ^ <$bits>::MAX } else { rank }) as _)
            }
        }
    )*};
}
ranked_floats! {
    f32: i32,
    f64: i64,
}

/// The `2 ^ level` integers that end at `last`.
#[derive(Clone, Copy)]
struct Node {
    /// Moved to be without a sign.
    last: u64,
    level: u8,
    count: f64,
}

impl Node {
    fn around(position: u64, level: u8, count: f64) -> Self {
        Self { last: position | low_bits(level), level, count }
    }

    fn least(&self) -> i64 {
        (self.last & !low_bits(self.level)) as i64 ^ i64::MIN
    }

    fn greatest(&self) -> i64 {
        self.last as i64 ^ i64::MIN
    }

    /// Puts each node after those within it.
    fn order(&self) -> (u64, u8) {
        (self.last, self.level)
    }
}

fn low_bits(count: u8) -> u64 {
    !u64::MAX.unbounded_shl(count.into())
}

/// The root of the least tree that holds these nodes, which are in order, and the nodes on its left and right.
fn split(nodes: &[Node]) -> Option<(Node, &[Node], &[Node])> {
    let (last, others) = nodes.split_last()?;
    let level = (u64::BITS - (nodes.first()?.last ^ last.last).leading_zeros()) as u8;
    let (root, within) =
        if level <= last.level { (*last, others) } else { (Node::around(last.last, level, 0.0), nodes) };
    let right_bit = 1 << root.level.saturating_sub(1);
    let (left, right) = within.split_at(within.partition_point(|node| node.last & right_bit == 0));
    Some((root, left, right))
}

/// Appends the nodes, with the counts of children moved to their parent wherever that stays under `limit`. Gives
/// the position of their root.
fn move_up(nodes: &[Node], limit: f64, out: &mut Vec<Node>) -> Option<usize> {
    let (mut root, left, right) = split(nodes)?;
    let children = [move_up(left, limit, out), move_up(right, limit, out)].into_iter().flatten();
    let family = root.count + children.clone().map(|child| out[child].count).sum::<f64>();
    if family < limit {
        root.count = family;
        children.for_each(|child| out[child].count = 0.0);
    }
    out.push(root);
    Some(out.len() - 1)
}

fn write_tree(nodes: &[Node], out: &mut Vec<u8>) {
    let Some((root, left, right)) = split(nodes) else { return };
    write_tree(left, out);
    write_tree(right, out);
    let children = (u8::from(!left.is_empty()) * HAS_LEFT) | (u8::from(!right.is_empty()) * HAS_RIGHT);
    // A reader adds one to the level of a node that has children.
    out.push((root.level - u8::from(children != 0)).min(63) << 2 | children);
    out.extend(root.count.to_le_bytes());
    out.extend(root.last.to_le_bytes());
}

pub struct QDigest {
    accuracy: f64,
    least: i64,
    greatest: i64,
    /// In order once read or compressed.
    nodes: Vec<Node>,
    /// How many nodes the last compression left.
    compressed: usize,
}

impl QDigest {
    pub fn new(accuracy: f64) -> Self {
        Self { accuracy, least: i64::MAX, greatest: i64::MIN, nodes: Vec::new(), compressed: 0 }
    }

    #[inline]
    pub fn add(&mut self, value: i64, weight: f64) {
        (self.least, self.greatest) = (self.least.min(value), self.greatest.max(value));
        self.nodes.push(Node::around((value ^ i64::MIN) as u64, 0, weight));
        self.make_room();
    }

    #[inline]
    fn make_room(&mut self) {
        if self.nodes.len() > 2 * self.compressed + SPARE_NODES {
            self.compress();
        }
    }

    fn total(&self) -> f64 {
        self.nodes.iter().map(|node| node.count).sum()
    }

    fn compress(&mut self) {
        self.nodes.sort_by_key(Node::order);
        self.nodes.dedup_by(|next, kept| {
            let same = next.order() == kept.order();
            if same {
                kept.count += next.count;
            }
            same
        });
        // A value's rank is unsure by the counts of the nodes above it, of which there is one for each level.
        let levels = split(&self.nodes).map_or(1, |(root, ..)| root.level + 1);
        let limit = (self.total() / (f64::from(levels) / self.accuracy).floor()).floor();
        if limit > 1.0 {
            let mut tree = Vec::with_capacity(2 * self.nodes.len());
            move_up(&self.nodes, limit, &mut tree);
            tree.retain(|node| node.count > 0.0);
            self.nodes = tree;
        }
        self.compressed = self.nodes.len();
    }

    pub(super) fn value_at(&self, fraction: f64) -> i64 {
        let (rank, mut seen) = (fraction * self.total(), 0.0);
        let node = self.nodes.iter().find(|node| {
            seen += node.count;
            seen > rank
        });
        node.map_or(self.greatest, |node| node.greatest().min(self.greatest))
    }

    /// The share of the values that are surely less. `None` outside the first and the last of the finest ranges.
    pub(super) fn quantile_at(&self, value: i64) -> Option<f64> {
        let last = self.nodes.iter().min_by_key(|node| (!node.least(), node.level))?;
        let known = self.nodes.first()?.least().max(self.least)..=last.greatest().min(self.greatest);
        let less = self.nodes.iter().take_while(|node| node.greatest() < value);
        known.contains(&value).then(|| less.fold(0.0, |sum, node| sum + node.count) / self.total())
    }
}

impl Sketch for QDigest {
    const NAME: &str = "qdigest";

    fn parse(bytes: &[u8]) -> Option<Self> {
        let mut fields = Fields(bytes.strip_prefix(&[FORMAT])?);
        let accuracy = fields.double().filter(|accuracy| (0.0..=1.0).contains(accuracy))?;
        // No SQL function makes a digest that decays.
        let (_decay, _since) = (fields.double().filter(|decay| *decay == 0.0)?, fields.long()?);
        let (least, greatest, count) = (fields.long()?, fields.long()?, fields.count()?);
        let (mut nodes, mut roots) = (Vec::new(), 0_u32);
        for node in fields.several::<NODE_BYTES>(count)? {
            let mut fields = Fields(node);
            let (shape, count, position) = (fields.byte()?, fields.double()?, fields.long()? as u64);
            let children = (shape & (HAS_LEFT | HAS_RIGHT)).count_ones();
            roots = roots.checked_sub(children).filter(|_| (0.0..f64::INFINITY).contains(&count))? + 1;
            if count > 0.0 {
                nodes.push(Node::around(position, (shape >> 2) + u8::from(children > 0), count));
            }
        }
        let is_tree = roots <= 1 && nodes.is_sorted_by(|a, b| a.order() < b.order());
        (is_tree && fields.0.is_empty()).then_some(Self { accuracy, least, greatest, compressed: nodes.len(), nodes })
    }

    fn write(mut self, out: &mut Vec<u8>) {
        self.compress();
        let mut tree = Vec::new();
        write_tree(&self.nodes, &mut tree);
        out.push(FORMAT);
        out.extend(self.accuracy.to_le_bytes());
        out.extend([0, 0, self.least, self.greatest].into_iter().flat_map(i64::to_le_bytes));
        out.extend(((tree.len() / NODE_BYTES) as u32).to_le_bytes());
        out.extend(tree);
    }

    fn merge(&mut self, other: Self) -> Result<()> {
        let (own, others) = (self.accuracy, other.accuracy);
        if (own - others).abs() > 1e-6 * (own + others) {
            bail!(GenericInternalError, "Cannot merge qdigests with different accuracies ({own} vs. {others})");
        }
        (self.least, self.greatest) = (self.least.min(other.least), self.greatest.max(other.greatest));
        self.nodes.extend(other.nodes);
        self.make_room();
        Ok(())
    }

    #[inline]
    fn size(&self) -> usize {
        self.nodes.capacity() * size_of::<Node>()
    }
}
