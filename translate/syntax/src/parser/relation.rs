//! Relations and joins.

use lakegate_types::Result;

use super::Parser;
use super::lookahead::Content;
use crate::ast::{
    Alias, Join, JoinCriteria, JoinKind, Nearest, PeriodKind, Pivot, PivotValue, QueryPeriod, Relation, RelationKind,
};

impl Parser<'_> {
    pub(super) fn relation(&mut self) -> Result<Relation> {
        self.nested(|parser| {
            let mut left = parser.sampled_relation()?;
            while let Some((kind, natural)) = parser.eat_join()? {
                let (right, criteria) = match kind {
                    JoinKind::Cross => (parser.chain(Self::sampled_relation)?, None),
                    _ if natural => (parser.chain(Self::sampled_relation)?, Some(JoinCriteria::Natural)),
                    // The right side may be a join itself, as in `a JOIN b JOIN c ON x ON y`.
                    _ => (parser.relation()?, Some(parser.join_criteria()?)),
                };
                parser.deepen()?;
                let location = left.location;
                left = Relation::new(RelationKind::Join(Box::new(Join { kind, left, right, criteria })), location);
            }
            Ok(left)
        })
    }

    /// The words up to JOIN: the kind, and whether it is natural.
    fn eat_join(&mut self) -> Result<Option<(JoinKind, bool)>> {
        let natural = self.eat("NATURAL");
        let kind = if natural && self.is(0, "CROSS") { None } else { self.eat_keyword() };
        if matches!(kind, Some(JoinKind::Left | JoinKind::Right | JoinKind::Full)) {
            self.eat("OUTER");
        }
        if self.eat("JOIN") {
            Ok(Some((kind.unwrap_or(JoinKind::Inner), natural)))
        } else if natural || kind.is_some() {
            Err(self.mismatch())
        } else {
            Ok(None)
        }
    }

    fn join_criteria(&mut self) -> Result<JoinCriteria> {
        if self.eat("ON") {
            return self.expression().map(JoinCriteria::On);
        }
        self.expect("USING")?;
        self.parenthesized_list(Self::identifier).map(JoinCriteria::Using)
    }

    /// A primary relation and all that may follow it before a join.
    fn sampled_relation(&mut self) -> Result<Relation> {
        let location = self.location();
        let primary = self.primary_relation()?;
        let mut relation = self.aliased(primary)?;
        if self.eat("MATCH_RECOGNIZE") {
            let kind = RelationKind::MatchRecognize(self.parenthesized(|parser| parser.match_recognize(relation))?);
            relation = self.aliased(Relation::new(kind, location))?;
        }
        if self.eat("PIVOT") {
            let kind = RelationKind::Pivot(self.parenthesized(|parser| parser.pivot(relation))?);
            relation = self.aliased(Relation::new(kind, location))?;
        }
        if self.eat("TABLESAMPLE") {
            let (method, percentage) = (self.keyword()?, self.parenthesized(Self::boxed_expression)?);
            relation =
                Relation::new(RelationKind::Sampled { relation: Box::new(relation), method, percentage }, location);
        }
        Ok(relation)
    }

    fn aliased(&mut self, relation: Relation) -> Result<Relation> {
        let starts_clause =
            (self.is_any(0, &["MATCH_RECOGNIZE", "PIVOT"]) && self.is(1, "(") && !self.is_column_list(1))
                || (self.in_nearest && self.is(0, "MATCH") && self.starts_expression(1) && !self.is(1, "MATCH"));
        let alias = if starts_clause { None } else { self.alias()? };
        let Some(alias) = alias else { return Ok(relation) };
        let location = relation.location;
        Ok(Relation::new(RelationKind::Aliased { relation: Box::new(relation), alias }, location))
    }

    pub(super) fn alias(&mut self) -> Result<Option<Alias>> {
        let Some(name) = self.alias_name()? else { return Ok(None) };
        Ok(Some(Alias { name, columns: self.column_aliases()? }))
    }

    fn primary_relation(&mut self) -> Result<Relation> {
        let location = self.location();
        let kind = if self.content(0) == Content::Query {
            RelationKind::Subquery(self.subquery()?)
        } else if self.eat("(") {
            let relation = self.relation()?;
            self.expect(")")?;
            return Ok(relation);
        } else if self.eat("UNNEST") {
            let expressions = self.parenthesized_list(Self::expression)?;
            RelationKind::Unnest { expressions, with_ordinality: self.eat("WITH ORDINALITY") }
        } else if self.eat("TABLE") {
            RelationKind::TableFunction(self.parenthesized(Self::table_function_call)?)
        } else if self.eat("JSON_TABLE") {
            RelationKind::JsonTable(self.parenthesized(Self::json_table)?)
        } else if self.is_phrase(0, "LATERAL (") {
            self.advance();
            RelationKind::Lateral(self.subquery()?)
        } else if self.is_phrase(0, "NEAREST (") {
            self.advance();
            RelationKind::Nearest(self.parenthesized(Self::nearest)?)
        } else {
            RelationKind::Table { name: self.qualified_name()?, period: self.after("FOR", Self::query_period)? }
        };
        Ok(Relation::new(kind, location))
    }

    fn query_period(&mut self) -> Result<Box<QueryPeriod>> {
        let kind: PeriodKind = self.keyword()?;
        self.expect("AS OF")?;
        Ok(Box::new(QueryPeriod { kind, value: self.nested_value()? }))
    }

    fn nearest(&mut self) -> Result<Box<Nearest>> {
        self.expect("FROM")?;
        let outer = std::mem::replace(&mut self.in_nearest, true);
        let (relation, filter) = (self.relation()?, self.after("WHERE", Self::expression)?);
        self.in_nearest = outer;
        self.expect("MATCH")?;
        Ok(Box::new(Nearest { relation, filter, condition: self.expression()? }))
    }

    fn pivot(&mut self, input: Relation) -> Result<Box<Pivot>> {
        let aggregations = self.list(Self::aliased_expression)?;
        self.expect("FOR")?;
        let column = Self::column_reference;
        let columns = if self.is(0, "(") { self.parenthesized_list(column)? } else { vec![column(self)?] };
        self.expect("IN")?;
        let values = self.parenthesized_list(Self::pivot_value)?;
        Ok(Box::new(Pivot { input, aggregations, columns, values, group_by: self.group_by()? }))
    }

    fn pivot_value(&mut self) -> Result<PivotValue> {
        let values = if self.is_phrase(0, "( )") { vec![self.expression()?] } else { self.expression_set()? };
        Ok(PivotValue { values, alias: self.alias_name()? })
    }
}
