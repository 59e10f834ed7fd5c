//! Queries and their clauses.

use lakegate_types::Result;

use super::Parser;
use super::lookahead::Content;
use crate::ast::precedence::PRIMARY;
use crate::ast::{
    AliasedExpr, Expr, ExprKind, GroupBy, GroupingElement, Ident, Limit, NamedQuery, Query, QueryBody, QueryBodyKind,
    Relation, RootQuery, Select, SelectItem, SessionProperty, SetOperation, SetOperator, SortItem, With,
};
use crate::lexer::Kind;

impl Parser<'_> {
    pub(super) fn root_query(&mut self) -> Result<Box<RootQuery>> {
        // Without a name after it, SESSION or FUNCTION is itself the name of a WITH query.
        let mut session = Vec::new();
        if self.is_phrase(0, "WITH SESSION") && self.is_identifier(2) {
            session = self.list_after("WITH SESSION", Self::session_property)?;
        }
        let mut functions = Vec::new();
        if self.is_phrase(0, "WITH FUNCTION") && self.is_identifier(2) {
            functions = self.list_after("WITH", Self::function_definition)?;
        }
        Ok(Box::new(RootQuery { session, functions, query: self.query()? }))
    }

    pub(super) fn session_property(&mut self) -> Result<SessionProperty> {
        let name = self.qualified_name()?;
        self.expect("=")?;
        Ok(SessionProperty { name, value: self.expression()? })
    }

    /// A query in parentheses.
    pub(super) fn subquery(&mut self) -> Result<Box<Query>> {
        self.parenthesized(Self::query).map(Box::new)
    }

    pub(super) fn query(&mut self) -> Result<Query> {
        self.nested(|parser| {
            let location = parser.location();
            let with = parser.after("WITH", Self::with)?;
            Ok(Query { with, location, ..parser.query_without_with()? })
        })
    }

    fn with(&mut self) -> Result<With> {
        Ok(With { recursive: self.eat("RECURSIVE"), queries: self.list(Self::named_query)? })
    }

    fn named_query(&mut self) -> Result<NamedQuery> {
        let (name, columns) = (self.identifier()?, self.column_aliases()?);
        self.expect("AS")?;
        Ok(NamedQuery { name, columns, query: self.parenthesized(Self::query)? })
    }

    /// `(a, b)`, or nothing.
    pub(super) fn column_aliases(&mut self) -> Result<Vec<Ident>> {
        if self.is(0, "(") { self.parenthesized_list(Self::identifier) } else { Ok(Vec::new()) }
    }

    fn query_without_with(&mut self) -> Result<Query> {
        let location = self.location();
        let body = self.set_operations(&[SetOperator::Union, SetOperator::Except], |parser| {
            parser.set_operations(&[SetOperator::Intersect], Self::query_primary)
        })?;
        let order_by = self.order_by()?;
        let offset = self.after("OFFSET", Self::row_count)?.map(Box::new);
        if offset.is_some() {
            self.eat_rows();
        }
        Ok(Query { with: None, body, order_by, offset, limit: self.limit()?.map(Box::new), location })
    }

    fn eat_rows(&mut self) -> bool {
        self.eat("ROW") || self.eat("ROWS")
    }

    fn limit(&mut self) -> Result<Option<Limit>> {
        if self.eat("LIMIT") {
            return Ok(Some(if self.eat("ALL") { Limit::All } else { Limit::Rows(self.row_count()?) }));
        }
        if !self.eat("FETCH FIRST") && !self.eat("FETCH NEXT") {
            return Ok(None);
        }
        let count = (!self.is_any(0, &["ROW", "ROWS"])).then(|| self.row_count()).transpose()?;
        if !self.eat_rows() {
            return Err(self.mismatch());
        }
        let with_ties = self.eat("WITH TIES");
        if !with_ties {
            self.expect("ONLY")?;
        }
        Ok(Some(Limit::Fetch { count, with_ties }))
    }

    fn row_count(&mut self) -> Result<Expr> {
        let location = self.location();
        match self.kind(0) {
            Kind::Integer => Ok(Expr::new(ExprKind::Literal(self.number()?), location)),
            _ if self.is(0, "?") => Ok(Expr::new(self.parameter(), location)),
            _ => {
                self.note_expected(0, "?");
                Err(self.expecting("<integer>"))
            }
        }
    }

    pub(super) fn order_by(&mut self) -> Result<Vec<SortItem>> {
        self.list_after("ORDER BY", Self::sort_item)
    }

    pub(super) fn sort_item(&mut self) -> Result<SortItem> {
        let expr = self.expression()?;
        let descending = !self.eat("ASC") && self.eat("DESC");
        Ok(SortItem { expr, descending, nulls: self.eat_keyword() })
    }

    fn set_operations(
        &mut self,
        operators: &[SetOperator],
        operand: fn(&mut Self) -> Result<QueryBody>,
    ) -> Result<QueryBody> {
        self.chain(|parser| {
            let mut left = operand(parser)?;
            loop {
                let location = parser.location();
                let Some(&operator) = operators.iter().find(|operator| parser.eat(operator.as_str())) else {
                    return Ok(left);
                };
                let distinct = parser.eat("DISTINCT") || !parser.eat("ALL");
                let corresponding = parser.after("CORRESPONDING", Self::corresponding_columns)?;
                let right = operand(parser)?;
                if let QueryBodyKind::SetOperation(chain) = &mut left.kind
                    && (chain.operator, chain.distinct) == (operator, distinct)
                    && chain.corresponding.is_none()
                    && corresponding.is_none()
                {
                    chain.operands.push(right);
                } else {
                    parser.deepen()?;
                    let operation = SetOperation { operator, distinct, corresponding, operands: vec![left, right] };
                    left = QueryBody::new(QueryBodyKind::SetOperation(operation), location);
                }
            }
        })
    }

    fn corresponding_columns(&mut self) -> Result<Vec<Ident>> {
        if self.eat("BY") { self.parenthesized_list(Self::identifier) } else { Ok(Vec::new()) }
    }

    fn query_primary(&mut self) -> Result<QueryBody> {
        let location = self.location();
        let kind = if self.eat("SELECT") {
            QueryBodyKind::Select(self.select()?)
        } else if self.eat("TABLE") {
            QueryBodyKind::Table(self.qualified_name()?)
        } else if self.eat("VALUES") {
            QueryBodyKind::Values(self.list(Self::expression)?)
        } else {
            QueryBodyKind::Nested(Box::new(self.parenthesized(|parser| parser.nested(Self::query_without_with))?))
        };
        Ok(QueryBody::new(kind, location))
    }

    fn select(&mut self) -> Result<Box<Select>> {
        let in_nearest = std::mem::take(&mut self.in_nearest);
        let select = Select {
            distinct: self.eat_distinct(),
            items: self.list(Self::select_item)?,
            from: self.after("FROM", Self::relations)?.unwrap_or_default(),
            filter: self.after("WHERE", Self::expression)?,
            group_by: self.group_by()?,
            having: self.after("HAVING", Self::expression)?,
            windows: self.list_after("WINDOW", Self::window_definition)?,
        };
        self.in_nearest = in_nearest;
        Ok(Box::new(select))
    }

    /// Each comma is a join, and counts towards the depth as one.
    fn relations(&mut self) -> Result<Vec<Relation>> {
        self.chain(|parser| parser.list(|parser| parser.relation().and_then(|next| parser.deepen().map(|()| next))))
    }

    fn select_item(&mut self) -> Result<SelectItem> {
        let location = self.location();
        if self.eat("*") {
            return Ok(SelectItem::Wildcard { target: None, aliases: Vec::new(), location });
        }
        let (start, after_first) = (self.position, self.past_group(0));
        let expr = self.expression()?;
        if self.is(0, ".") && (expr.precedence() == PRIMARY || self.position == start + after_first) {
            self.expect(". *")?;
            let aliases = self.after("AS", |parser| parser.parenthesized_list(Self::identifier))?.unwrap_or_default();
            return Ok(SelectItem::Wildcard { target: Some(expr), aliases, location });
        }
        Ok(SelectItem::Expr(AliasedExpr { expr, alias: self.alias_name()? }))
    }

    pub(super) fn aliased_expression(&mut self) -> Result<AliasedExpr> {
        Ok(AliasedExpr { expr: self.expression()?, alias: self.alias_name()? })
    }

    /// `AS name`, a bare name, or nothing.
    pub(super) fn alias_name(&mut self) -> Result<Option<Ident>> {
        if self.eat("AS") || self.is_name(0) {
            return self.identifier().map(Some);
        }
        self.note_expected(0, "<identifier>");
        Ok(None)
    }

    pub(super) fn group_by(&mut self) -> Result<Option<GroupBy>> {
        let location = self.location();
        if !self.eat("GROUP BY") {
            return Ok(None);
        }
        Ok(Some(GroupBy { distinct: self.eat_distinct(), elements: self.list(Self::grouping_element)?, location }))
    }

    fn grouping_element(&mut self) -> Result<GroupingElement> {
        Ok(if self.eat("AUTO") {
            GroupingElement::Auto
        } else if self.eat("ROLLUP") {
            GroupingElement::Rollup(self.parenthesized_list(Self::expression_set)?)
        } else if self.eat("CUBE") {
            GroupingElement::Cube(self.parenthesized_list(Self::expression_set)?)
        } else if self.eat("GROUPING SETS") {
            GroupingElement::Sets(self.parenthesized_list(Self::expression_set)?)
        } else {
            GroupingElement::Simple(self.expression_set()?)
        })
    }

    /// `()`, `(a, b)` or one expression, which may well start with a parenthesis.
    pub(super) fn expression_set(&mut self) -> Result<Vec<Expr>> {
        if self.is_phrase(0, "( )") && !self.is(2, "->") {
            self.position += 2;
            return Ok(Vec::new());
        }
        let is_list = self.content(0) == Content::Other && self.group_holds(0, ",");
        let list_end = self.position + self.past_group(0);
        let expr = self.expression()?;
        Ok(match expr.kind {
            ExprKind::Row(fields) if is_list && self.position == list_end => {
                fields.into_iter().map(|field| field.expr).collect()
            }
            _ => vec![expr],
        })
    }
}
