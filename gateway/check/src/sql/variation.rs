//! What in a statement allows more than one right answer.

use lakegate_syntax::ast::{QueryBodyKind, SelectItem, Show, Statement};

use super::Ordering;
use super::tokens::{Token, tokens};

const RANDOM: [&str; 4] = ["rand", "random", "uuid", "shuffle"];
/// Functions whose result is the engine's to choose. So is that of any whose name starts with `approx_`.
const OPEN: [&str; 6] = ["arbitrary", "any_value", "version", "numeric_histogram", "tdigest_agg", "qdigest_agg"];
/// Aggregates that keep their input's order.
const COLLECTING: [&str; 2] = ["array_agg", "multimap_agg"];
/// Functions whose result depends on the order of rows that tie.
const POSITIONAL: [&str; 7] = ["row_number", "ntile", "lag", "lead", "first_value", "last_value", "nth_value"];
const CLOCKS: [&str; 5] = ["current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"];

/// The first construct of each kind, as a phrase.
#[derive(Default)]
pub(crate) struct Variation {
    /// Two right answers need not agree.
    pub(crate) open: Option<String>,
    /// They agree at the same time of day.
    pub(crate) clock: Option<String>,
    /// They agree unless rows tie, which the text cannot tell.
    pub(crate) ties: Option<String>,
}

/// What stands between a pair of parentheses.
#[derive(Default)]
struct Level {
    /// The word before them, or for a window its function.
    name: String,
    is_window: bool,
    ordered: bool,
    limited: bool,
}

impl Variation {
    pub(crate) fn of(sql: &str) -> Self {
        let (mut found, mut levels, mut closed) = (Self::default(), Vec::<Level>::new(), String::new());
        let mut previous = Token { text: "", offset: 0 };
        for token in tokens(sql) {
            if token.is("(") {
                let is_window = previous.is("OVER");
                let name = if is_window { closed.clone() } else { previous.name() };
                levels.push(Level { name, is_window, ..Level::default() });
            } else if token.is(")") {
                let level = levels.pop().unwrap_or_default();
                found.close(&level, levels.last().map_or("", |outer| &outer.name));
                closed = level.name;
            } else if token.is_any(&CLOCKS) {
                found.clock.get_or_insert_with(|| token.name());
            } else if previous.is("TABLESAMPLE") {
                found.open.get_or_insert_with(|| "TABLESAMPLE".into());
            } else if let Some(level) = levels.last_mut() {
                level.ordered |= previous.is("ORDER");
                let is_count = token.text.starts_with(|c: char| c.is_ascii_digit());
                level.limited |= (previous.is_any(&["LIMIT", "OFFSET"]) && is_count)
                    || (previous.is("FETCH") && token.is_any(&["FIRST", "NEXT"]));
            }
            previous = token;
        }
        found
    }

    fn close(&mut self, level: &Level, outer: &str) {
        let name = level.name.as_str();
        let (kind, phrase) = if level.limited {
            match level.ordered {
                true => (&mut self.ties, "a subquery's LIMIT".into()),
                false => (&mut self.open, "a subquery's LIMIT without ORDER BY".into()),
            }
        } else if RANDOM.contains(&name) || OPEN.contains(&name) || name.starts_with("approx_") {
            (&mut self.open, format!("{name}()"))
        } else if name == "now" {
            (&mut self.clock, "now()".into())
        } else if level.is_window && (POSITIONAL.contains(&name) || COLLECTING.contains(&name)) {
            match level.ordered {
                true => (&mut self.ties, format!("{name}()")),
                false => (&mut self.open, format!("{name}() without ORDER BY")),
            }
        } else if COLLECTING.contains(&name) && !level.ordered && !matches!(outer, "array_sort" | "cardinality") {
            (&mut self.open, format!("{name}() without ORDER BY"))
        } else if matches!(name, "min_by" | "max_by") {
            (&mut self.ties, format!("{name}()"))
        } else {
            return;
        };
        kind.get_or_insert(phrase);
    }

    pub(crate) fn cause(self) -> Option<String> {
        self.open.or(self.clock)
    }
}

/// Whether the answer is about the engine, and not about data.
pub(crate) fn describes_engine(statement: &Statement) -> bool {
    matches!(
        statement,
        Statement::Explain { .. }
            | Statement::ExplainAnalyze { .. }
            | Statement::Show(Show::Session { .. } | Show::Functions { .. } | Show::Stats { .. } | Show::QueryStats(_))
    )
}

/// The columns, of `width`, that must still agree because all that varies is in the select list's other items.
pub(crate) fn steady_columns(ordering: &Ordering, width: usize) -> Option<Vec<usize>> {
    let mut rest = ordering.root().clone();
    let QueryBodyKind::Select(select) = &mut rest.query.body.kind else { return None };
    let items = std::mem::take(&mut select.items);
    let wildcards = items.iter().filter(|item| matches!(item, SelectItem::Wildcard { .. })).count();
    let (is_distinct, is_grouped) = (select.distinct, select.group_by.is_some());
    if is_distinct || wildcards > 1 || ordering.is_limited() || Variation::of(&rest.to_string()).cause().is_some() {
        return None;
    }
    let (mut steady, mut position, mut any_varies) = (Vec::new(), 0, false);
    for item in &items {
        let text = item.to_string();
        if is_grouped && tokens(&text).any(|token| token.is_any(&RANDOM)) {
            return None;
        }
        let span = if matches!(item, SelectItem::Wildcard { .. }) { (width + 1).checked_sub(items.len())? } else { 1 };
        match Variation::of(&text).cause() {
            Some(_) => any_varies = true,
            None => steady.extend(position..position + span),
        }
        position += span;
    }
    any_varies.then_some(steady)
}
