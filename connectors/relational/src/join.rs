//! Joins at the source.

use lakegate_connector::{ColumnId, ColumnInfo, Expr, JoinKind};

use crate::expression::Translator;
use crate::relation::{Filtered, Positions, Relation, RemoteColumn, Rows, derived_name, positions, select_list};
use crate::sql::{Sql, sql};

pub(crate) struct Join {
    kind: JoinKind,
    pub left: Filtered,
    pub right: Filtered,
    condition: Sql,
    /// The columns of both sides that the condition reads.
    tested: Positions,
}

impl Join {
    pub(crate) fn relation(left: Filtered, kind: JoinKind, right: Filtered, condition: &Expr) -> Option<Relation> {
        let (dialect, width) = (left.relation.dialect.clone(), left.relation.columns.len());
        let parts = left.relation.parts + right.relation.parts + 1;
        let columns = [&left, &right].into_iter().flat_map(|side| &side.relation.columns).enumerate();
        let columns =
            columns.map(|(position, column)| RemoteColumn { name: derived_name(parts, position), ..column.clone() });
        let mut columns: Vec<_> = columns.collect();

        // Without a key, the source would test every pair of rows.
        let mut translator = Translator::new(&*dialect, &columns, "");
        let left_columns = (0..width).map(ColumnId::at).collect();
        let mut keys = condition.conjuncts().iter().filter(|conjunct| conjunct.as_join_key(&left_columns).is_some());
        if !keys.any(|key| translator.is_join_key(key)) || (kind == JoinKind::Full && !dialect.syntax().has_full_join) {
            return None;
        }
        let (tested, sql) = (positions([condition]), translator.exactly(condition, true)?);

        let fallible = tested.iter().copied().filter(|position| columns[*position].mapping.invalid.is_some());
        let checked: Positions = fallible
            .chain(left.checked())
            .chain(right.checked().into_iter().map(|position| width + position))
            .collect();
        let padded = |side: &Filtered, is_padded: bool| {
            let infos = side.relation.infos.iter();
            infos.map(|info| ColumnInfo { nullable: info.nullable || is_padded, ..info.clone() }).collect::<Vec<_>>()
        };
        let mut infos = padded(&left, matches!(kind, JoinKind::Right | JoinKind::Full));
        if matches!(kind, JoinKind::Semi | JoinKind::Anti) {
            // No row would show a bad value of the right side.
            if checked.last().is_some_and(|position| *position >= width) {
                return None;
            }
            columns.truncate(width);
        } else {
            infos.extend(padded(&right, matches!(kind, JoinKind::Left | JoinKind::Full)));
        }
        let rows = Rows::Joined(Self { kind, left, right, condition: sql, tested });
        Some(Relation { dialect, infos, columns, rows, checked, parts })
    }

    /// What follows `FROM`, and any condition for `WHERE`. The source merges the two subqueries into the join.
    pub(crate) fn source(&self, parts: usize, read: &Positions, room: &mut usize) -> (Sql, Vec<Sql>) {
        let read = read | &self.tested;
        let mut side = |Filtered { relation, filters }: &Filtered, first: usize, alias: &str| {
            let own: Positions =
                read.range(first..first + relation.columns.len()).map(|position| position - first).collect();
            let renamed = |position: &usize| {
                sql!(&*relation.columns[*position].name, " AS ", derived_name(parts, first + position))
            };
            sql!("(SELECT ", select_list(own.iter().map(renamed)), relation.source(&own, filters, room), ") AS ", alias)
        };
        let (left, right) = (side(&self.left, 0, "l"), side(&self.right, self.left.relation.columns.len(), "r"));
        let keyword = match self.kind {
            JoinKind::Inner => " JOIN ",
            JoinKind::Left => " LEFT JOIN ",
            JoinKind::Right => " RIGHT JOIN ",
            JoinKind::Full => " FULL JOIN ",
            JoinKind::Semi | JoinKind::Anti | JoinKind::Mark(_) => {
                let negation = if self.kind == JoinKind::Anti { "NOT " } else { "" };
                return (left, vec![sql!(negation, "EXISTS (SELECT 1 FROM ", right, " WHERE ", &self.condition, ")")]);
            }
        };
        (sql!(left, keyword, right, " ON ", &self.condition), Vec::new())
    }
}
