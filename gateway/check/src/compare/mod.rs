//! Compares the rows of two results that have the same columns, in bounded memory.

mod row;
mod sorter;

use std::collections::VecDeque;
use std::io;

use itertools::{EitherOrBoth, Itertools};

use self::row::{Reader, Row};
use self::sorter::{Sorted, Sorter};
use crate::answer::Rows;
use crate::sql::Candidates;

const EXAMPLES: usize = 3;
/// The most bytes of rows that wait for a partner whose floats sorted elsewhere.
const WAITING_BYTES: usize = 256 << 10;

/// The first few rows of each side that the other lacks.
#[derive(Default)]
pub(crate) struct Unmatched {
    pub(crate) wanted: Vec<Row>,
    pub(crate) got: Vec<Row>,
}

impl Unmatched {
    pub(crate) fn is_empty(&self) -> bool {
        self.wanted.is_empty() && self.got.is_empty()
    }
}

/// The first position, from 1, at which the results differ, with the rows there.
pub(crate) fn in_order(wanted: &mut Rows, got: &mut Rows) -> io::Result<Option<(u64, Unmatched)>> {
    let reader = Reader::new(&wanted.columns);
    let read = |line: Option<io::Result<String>>| -> io::Result<Vec<Row>> {
        line.into_iter().map(|line| Ok(reader.row(&Reader::values(&line?)?, None))).collect()
    };
    for (position, pair) in (1..).zip(wanted.lines()?.zip_longest(got.lines()?)) {
        if matches!(&pair, EitherOrBoth::Both(Ok(wanted), Ok(got)) if wanted == got) {
            continue;
        }
        let (wanted, got) = pair.left_and_right();
        let rows = Unmatched { wanted: read(wanted)?, got: read(got)? };
        if !rows.wanted.iter().zip(&rows.got).any(|(wanted, got)| wanted.matches(got)) {
            return Ok(Some((position, rows)));
        }
    }
    Ok(None)
}

/// Compares the given columns, or else all, as multisets of rows.
pub(crate) fn in_any_order(wanted: &mut Rows, got: &mut Rows, columns: Option<&[usize]>) -> io::Result<Unmatched> {
    let reader = Reader::new(&wanted.columns);
    let sort = |rows: &mut Rows| -> io::Result<Sorted> {
        let mut sorter = Sorter::default();
        for line in rows.lines()? {
            sorter.push(reader.row(&Reader::values(&line?)?, columns))?;
        }
        Ok(sorter.finish())
    };
    pair_off(Side::new(sort(wanted)?, EXAMPLES)?, Side::new(sort(got)?, EXAMPLES)?)
}

/// The sort keys that decide the order. Those after a float key do not, if it has values that differ only by rounding.
fn deciding_keys(candidates: &mut Rows, plan: &Candidates, got: &mut Rows) -> io::Result<Vec<usize>> {
    let reader = Reader::new(&candidates.columns);
    let mut keys = Vec::new();
    for &key in &plan.keys {
        keys.push(key);
        if !reader.is_float(key) || keys.len() == plan.keys.len() {
            continue;
        }
        let read = |line: io::Result<String>| io::Result::Ok(reader.row(&Reader::values(&line?)?, Some(&[key])));
        let (mut got, mut previous) = (got.lines()?.peekable(), None);
        for (position, line) in (0..).zip(candidates.lines()?) {
            let value = read(line)?;
            let chosen = got.next_if(|_| position >= plan.offset).map(read).transpose()?;
            if previous.iter().chain(&chosen).any(|other| value.matches(other) && value.order(other).is_ne()) {
                return Ok(keys);
            }
            previous = Some(value);
        }
    }
    Ok(keys)
}

#[derive(PartialEq, Eq)]
pub(crate) enum Choice {
    Allowed,
    Wrong,
    /// Right as far as the candidates go, but they were cut off inside the last tie.
    Unconfirmed,
}

/// Whether each row of `got` is one of the `candidates` that tie at its position.
pub(crate) fn among(candidates: &mut Rows, plan: &Candidates, got: &mut Rows) -> io::Result<Choice> {
    let reader = Reader::new(&candidates.columns);
    let keys = deciding_keys(candidates, plan, got)?;
    let returned = (0..got.columns.len()).collect_vec();
    let (mut allowed, mut chosen) = (Sorter::default(), Sorter::default());
    let (mut tie, mut tie_key, mut cut_off) = (0, None::<Row>, candidates.count >= plan.limit);
    let mut got = got.lines()?.peekable();
    for (position, line) in (0..).zip(candidates.lines()?) {
        let values = Reader::values(&line?)?;
        let key = reader.row(&values, Some(&keys));
        if !tie_key.as_ref().is_some_and(|first| first.matches(&key)) {
            if got.peek().is_none() {
                cut_off = false;
                break;
            }
            (tie, tie_key) = (tie + 1, Some(key));
        }
        let tied = |values: &[_]| {
            let mut row = reader.row(values, Some(&returned));
            row.tie = tie;
            row
        };
        allowed.push(tied(&values))?;
        if let Some(line) = got.next_if(|_| position >= plan.offset) {
            chosen.push(tied(&Reader::values(&line?)?))?;
        }
    }
    if got.peek().is_some() {
        return Ok(Choice::Wrong);
    }
    let unmatched = pair_off(Side::new(allowed.finish(), 0)?, Side::new(chosen.finish(), 1)?)?;
    Ok(match unmatched.got.first() {
        None => Choice::Allowed,
        Some(row) if cut_off && row.tie == tie => Choice::Unconfirmed,
        Some(_) => Choice::Wrong,
    })
}

/// One of two sorted results that are being paired off.
struct Side {
    rest: Sorted,
    head: Option<Row>,
    waiting: VecDeque<Row>,
    waiting_bytes: usize,
    unmatched: Vec<Row>,
    /// How many unmatched rows are worth keeping.
    examples: usize,
}

impl Side {
    fn new(mut rest: Sorted, examples: usize) -> io::Result<Self> {
        let head = rest.next().transpose()?;
        Ok(Self { rest, head, waiting: VecDeque::new(), waiting_bytes: 0, unmatched: Vec::new(), examples })
    }

    fn advance(&mut self) -> io::Result<Option<Row>> {
        Ok(std::mem::replace(&mut self.head, self.rest.next().transpose()?))
    }

    fn remove_waiting(&mut self, index: usize) -> Option<Row> {
        self.waiting.remove(index).inspect(|row| self.waiting_bytes -= row.size())
    }

    /// Gives up on the waiting rows that nothing from `next` on can match, and on the oldest if too many wait.
    fn expire(&mut self, next: Option<&Row>) {
        while let Some(oldest) = self.waiting.front()
            && (!next.is_some_and(|next| next.is_like(oldest))
                || (self.waiting_bytes > WAITING_BYTES && self.waiting.len() > EXAMPLES))
        {
            let row = self.remove_waiting(0).filter(|_| self.unmatched.len() < self.examples);
            self.unmatched.extend(row);
        }
    }

    /// Takes the head, and pairs it with a row that waits on the other side, or else lets it wait.
    fn step(&mut self, other: &mut Self) -> io::Result<()> {
        let Some(row) = self.advance()? else { return Ok(()) };
        self.expire(Some(&row));
        other.expire(Some(&row));
        match other.waiting.iter().position(|waiting| waiting.matches(&row)) {
            Some(index) => drop(other.remove_waiting(index)),
            None => {
                self.waiting_bytes += row.size();
                self.waiting.push_back(row);
            }
        }
        Ok(())
    }

    fn has_enough(&self) -> bool {
        self.examples > 0 && self.unmatched.len() >= self.examples
    }
}

fn pair_off(mut wanted: Side, mut got: Side) -> io::Result<Unmatched> {
    while !wanted.has_enough() && !got.has_enough() {
        match (&wanted.head, &got.head) {
            (None, None) => break,
            (Some(a), Some(b)) if a.matches(b) => drop((wanted.advance()?, got.advance()?)),
            (Some(a), Some(b)) if a.order(b).is_gt() => got.step(&mut wanted)?,
            (Some(_), _) => wanted.step(&mut got)?,
            (None, Some(_)) => got.step(&mut wanted)?,
        }
    }
    wanted.expire(None);
    got.expire(None);
    Ok(Unmatched { wanted: wanted.unmatched, got: got.unmatched })
}
