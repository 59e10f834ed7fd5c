//! The `GROUP BY` clause: its keys and grouping sets.

use std::collections::BTreeSet;

use itertools::Itertools;
use lakegate_plan::{Column, Expr};
use lakegate_syntax::ast::{self, GroupingElement};
use lakegate_types::{Result, bail};

use super::select_list::{Item, by_ordinal};
use crate::analyzer::Analyzer;
use crate::expr::CallKind;
use crate::identity::ExprIndex;
use crate::scope::Scope;

/// The default of Trino's `max_grouping_sets`.
const MAX_GROUPING_SETS: usize = 2_048;
const CLAUSE: &str = "GROUP BY clause";

/// Positions in the keys.
type KeySet = BTreeSet<usize>;

pub(super) struct Groups {
    pub(super) keys: Vec<(Column, Expr)>,
    pub(super) positions: ExprIndex,
    pub(super) sets: Vec<KeySet>,
}

/// One group of all rows.
impl Default for Groups {
    fn default() -> Self {
        Self { keys: Vec::new(), positions: ExprIndex::default(), sets: vec![KeySet::new()] }
    }
}

impl<'a> Analyzer<'a> {
    pub(super) fn group_by(
        &mut self,
        clause: &'a ast::GroupBy,
        items: &[Item<'a>],
        scope: &Scope<'a>,
    ) -> Result<Groups> {
        if clause.elements.iter().map(set_count).fold(1, usize::saturating_mul) > MAX_GROUPING_SETS {
            fail!(
                clause.location,
                TooManyGroupingSets,
                "GROUP BY can contain at most {MAX_GROUPING_SETS} grouping sets"
            )
        }
        let mut groups = Groups::default();
        let mut in_every_set = KeySet::new();
        for element in &clause.elements {
            let alternatives: Vec<KeySet> = match element {
                GroupingElement::Simple(exprs) => {
                    for expr in exprs {
                        in_every_set.insert(self.simple_key(expr, items, &mut groups, scope)?);
                    }
                    continue;
                }
                GroupingElement::Auto => {
                    for item in items {
                        if self.calls_in(CallKind::Aggregate, item.source).is_empty() {
                            in_every_set.insert(self.item_key(item, &mut groups)?);
                        }
                    }
                    continue;
                }
                GroupingElement::Sets(lists) => self.column_keys(lists, &mut groups, scope)?,
                GroupingElement::Rollup(lists) => {
                    let lists = self.column_keys(lists, &mut groups, scope)?;
                    (0..=lists.len()).rev().map(|length| union(lists.iter().take(length))).collect()
                }
                GroupingElement::Cube(lists) => {
                    self.column_keys(lists, &mut groups, scope)?.iter().powerset().map(union).collect()
                }
            };
            groups.sets = groups.sets.iter().cartesian_product(&alternatives).map(|(set, more)| set | more).collect();
        }
        groups.sets.iter_mut().for_each(|set| set.extend(&in_every_set));
        if clause.distinct {
            groups.sets = groups.sets.into_iter().unique().collect();
        }
        Ok(groups)
    }

    fn simple_key(
        &mut self,
        expr: &'a ast::Expr,
        items: &[Item<'a>],
        groups: &mut Groups,
        scope: &Scope<'a>,
    ) -> Result<usize> {
        if let Some(item) = by_ordinal(expr, items, "GROUP BY")? {
            return self.item_key(item, groups);
        }
        let key = self.scalar(expr, CLAUSE, scope)?;
        let name = expr.as_qualified_name().and_then(|mut name| name.parts.pop());
        self.add_key(name.as_ref().map_or("key", |name| &name.value), key, groups)
            .map_err(|error| error.at(expr.location))
    }

    fn item_key(&mut self, item: &Item<'a>, groups: &mut Groups) -> Result<usize> {
        if let Some(source) = item.source {
            self.verify_scalar(source, CLAUSE)?;
        }
        let key = self.copy_expr(&item.value);
        self.add_key(&item.field.column.name, key, groups).map_err(|error| error.at(item.location))
    }

    /// The lists in `ROLLUP`, `CUBE` and `GROUPING SETS`, which may name only columns.
    fn column_keys(
        &mut self,
        lists: &'a [Vec<ast::Expr>],
        groups: &mut Groups,
        scope: &Scope<'a>,
    ) -> Result<Vec<KeySet>> {
        let mut column_key = |expr: &'a ast::Expr| {
            let key = self.scalar(expr, CLAUSE, scope)?;
            match expr.as_qualified_name().and_then(|mut name| name.parts.pop()) {
                Some(name) if key.as_column().is_some() => self.add_key(&name.value, key, groups),
                _ => fail!(
                    expr.location,
                    InvalidColumnReference,
                    "GROUP BY expression must be a column reference: {expr}"
                ),
            }
        };
        lists.iter().map(|list| list.iter().map(&mut column_key).collect()).collect()
    }

    fn add_key(&mut self, name: &str, key: Expr, groups: &mut Groups) -> Result<usize> {
        if !key.ty.is_comparable() {
            bail!(TypeMismatch, "{} is not comparable, and therefore cannot be used in GROUP BY", key.ty)
        }
        let position = groups.positions.add(&key, groups.keys.len());
        if position == groups.keys.len() {
            groups.keys.push((self.ids.column(name, key.ty.clone()), key));
        }
        Ok(position)
    }
}

fn set_count(element: &GroupingElement) -> usize {
    match element {
        GroupingElement::Simple(_) | GroupingElement::Auto => 1,
        GroupingElement::Sets(lists) => lists.len(),
        GroupingElement::Rollup(lists) => lists.len() + 1,
        GroupingElement::Cube(lists) => lists.iter().fold(1, |count, _| count.saturating_mul(2)),
    }
}

fn union<'s>(sets: impl IntoIterator<Item = &'s KeySet>) -> KeySet {
    sets.into_iter().flatten().copied().collect()
}
