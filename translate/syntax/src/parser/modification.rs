//! `INSERT`, `DELETE`, `UPDATE` and `MERGE`.

use lakegate_types::Result;

use super::Parser;
use crate::ast::{Assignment, Merge, MergeAction, MergeClause, Modification, ModificationKind};

impl Parser<'_> {
    pub(super) fn eat_modification(&mut self) -> Result<Option<Box<Modification>>> {
        let location = self.location();
        let rest: fn(&mut Self) -> Result<ModificationKind> = if self.eat("INSERT INTO") {
            Self::insert
        } else if self.eat("DELETE FROM") {
            |parser| Ok(ModificationKind::Delete { filter: parser.after("WHERE", Self::expression)? })
        } else if self.eat("UPDATE") {
            Self::update
        } else if self.eat("MERGE INTO") {
            Self::merge
        } else {
            return Ok(None);
        };
        let (table, branch) = (self.qualified_name()?, self.after("@", Self::identifier)?);
        Ok(Some(Box::new(Modification { table, branch, kind: rest(self)?, location })))
    }

    fn insert(&mut self) -> Result<ModificationKind> {
        // A query in parentheses starts with a reserved word or another parenthesis.
        let columns = if self.is_identifier(1) { self.column_aliases()? } else { Vec::new() };
        Ok(ModificationKind::Insert { columns, query: self.root_query()? })
    }

    fn update(&mut self) -> Result<ModificationKind> {
        Ok(ModificationKind::Update {
            assignments: self.assignments()?,
            filter: self.after("WHERE", Self::expression)?,
        })
    }

    fn assignments(&mut self) -> Result<Vec<Assignment>> {
        self.expect("SET")?;
        self.list(|parser| {
            let column = parser.identifier()?;
            parser.expect("=")?;
            Ok(Assignment { column, value: parser.expression()? })
        })
    }

    fn merge(&mut self) -> Result<ModificationKind> {
        let alias = self.alias_name()?;
        self.expect("USING")?;
        let source = self.relation()?;
        self.expect("ON")?;
        let condition = self.expression()?;
        let mut clauses = vec![self.merge_clause()?];
        while self.is(0, "WHEN") {
            clauses.push(self.merge_clause()?);
        }
        Ok(ModificationKind::Merge(Box::new(Merge { alias, source, condition, clauses })))
    }

    fn merge_clause(&mut self) -> Result<MergeClause> {
        let location = self.location();
        self.expect("WHEN")?;
        let unmatched = self.eat("NOT");
        self.expect("MATCHED")?;
        let condition = self.after("AND", Self::expression)?;
        self.expect("THEN")?;
        let action = if unmatched {
            self.expect("INSERT")?;
            let columns = self.column_aliases()?;
            self.expect("VALUES")?;
            MergeAction::Insert { columns, values: self.parenthesized_list(Self::expression)? }
        } else if self.eat("DELETE") {
            MergeAction::Delete
        } else {
            self.expect("UPDATE")?;
            MergeAction::Update(self.assignments()?)
        };
        Ok(MergeClause { condition, action, location })
    }
}
