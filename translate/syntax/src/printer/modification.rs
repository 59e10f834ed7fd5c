//! Statements that change a table's rows.

use super::{clause, columns, flag, joined, list};
use crate::ast::{Assignment, Merge, MergeAction, MergeClause, Modification, ModificationKind};

display!(Modification, |modification, f| {
    let target = format!("{}{}", modification.table, clause(" @ ", &modification.branch));
    match &modification.kind {
        ModificationKind::Insert { columns: names, query } => {
            write!(f, "INSERT INTO {target}{} {query}", columns(names))
        }
        ModificationKind::Delete { filter } => write!(f, "DELETE FROM {target}{}", clause(" WHERE ", filter)),
        ModificationKind::Update { assignments, filter } => {
            write!(f, "UPDATE {target} SET {}{}", list(assignments), clause(" WHERE ", filter))
        }
        ModificationKind::Merge(merge) => {
            let Merge { alias, source, condition, clauses } = &**merge;
            let (alias, clauses) = (clause(" AS ", alias), joined(clauses, " "));
            write!(f, "MERGE INTO {target}{alias} USING {source} ON {condition} {clauses}")
        }
    }
});

display!(Assignment, |assignment, f| write!(f, "{} = {}", assignment.column, assignment.value));

display!(MergeClause, |when, f| {
    let not = flag(matches!(when.action, MergeAction::Insert { .. }), "NOT ");
    write!(f, "WHEN {not}MATCHED{} THEN ", clause(" AND ", &when.condition))?;
    match &when.action {
        MergeAction::Update(assignments) => write!(f, "UPDATE SET {}", list(assignments)),
        MergeAction::Delete => f.write_str("DELETE"),
        MergeAction::Insert { columns: names, values } => {
            write!(f, "INSERT{} VALUES ({})", columns(names), list(values))
        }
    }
});
