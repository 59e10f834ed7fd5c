//! `WITH RECURSIVE`. As in Trino, the recursion is unrolled into a union of its steps.

use std::cell::Cell;
use std::rc::Rc;

use lakegate_plan::{Expr, Plan, with_stack};
use lakegate_syntax::ast::{self, JoinKind, QueryBodyKind, RelationKind, SetOperator};
use lakegate_types::{ErrorCode, Result, Type, bail, error};

use super::{NamedQueries, RowOrder};
use crate::analyzer::Analyzer;

use crate::scope::{Field, Relation, Scope};

/// What a recursive query's name means inside it.
pub(crate) struct SelfReference<'a> {
    pub(super) name: String,
    pub(super) outer: Scope<'a>,
    /// The previous step's rows, until the one reference takes them.
    rows: Cell<Option<Relation>>,
    /// Why there are no rows for a reference.
    refusal: &'static str,
}

impl SelfReference<'_> {
    pub(super) fn take(&self) -> Result<Relation> {
        self.rows.take().ok_or_else(|| error!(InvalidRecursiveReference, "{}", self.refusal))
    }
}

impl<'a> Analyzer<'a> {
    /// A query in a `WITH RECURSIVE` clause, which need not refer to itself.
    pub(super) fn recursive_query(&mut self, named: &'a ast::NamedQuery, outer: &Scope<'a>) -> Result<Relation> {
        let ast::NamedQuery { name, columns, query } = named;
        if columns.is_empty() {
            fail!(name.location, MissingColumnAliases, "missing column aliases in recursive WITH query")
        }
        let scope = |rows, refusal| {
            let own = SelfReference { name: name.normalized(), outer: outer.clone(), rows: Cell::new(rows), refusal };
            outer.with_named_queries(NamedQueries::Own(Rc::new(own)))
        };
        let Some((union, base, step)) = recursive_union(named)? else {
            let refusal = "recursive reference not allowed in this context";
            return self.query(query, &scope(None, refusal), RowOrder::Free);
        };

        let base_scope = scope(None, "WITH table name is referenced in the base relation of recursion");
        let base = match base {
            [only] => self.query_body(only, &base_scope)?,
            _ => self.set_operation(union, base, &base_scope)?,
        };
        let (mut last, fields) = base.aliased(name, columns).map_err(|error| error.at(name.location))?.into_visible();
        let types = last.types();

        let limit = self.context.max_recursion_depth;
        let mut steps = Vec::new();
        while steps.len() <= limit {
            let next = self.copying(&mut |this| {
                let plan = this.copy_plan(&last);
                let fields = fields.iter().zip(plan.columns()).map(|(field, column)| Field { column, ..field.clone() });
                let previous = Relation { fields: fields.collect(), plan };
                let scope = scope(Some(previous), "multiple recursive references in the step relation of recursion");
                this.recursion_step(step, &types, &scope).map_err(|error| error.at(step.location))
            })?;
            steps.push(std::mem::replace(&mut last, next));
        }
        let message = format!(
            "Recursion depth limit exceeded ({limit}). Use 'max_recursion_depth' session property to modify the limit."
        );
        // The limit keeps the failure from moving below the step's own joins and filters.
        steps.push(last.limit(0, Some(1)).filter(Expr::fail(ErrorCode::NotSupported, &message, Type::Boolean)));
        self.combine(union, steps, fields, &types)
    }

    fn recursion_step(&mut self, step: &'a ast::QueryBody, types: &[Type], scope: &Scope<'a>) -> Result<Plan> {
        let rows = self.query_body(step, scope)?;
        let (expected, found) = (types.len(), rows.fields.len());
        if expected != found {
            bail!(
                TypeMismatch,
                "base and step relations of recursion have different number of fields: {expected}, {found}"
            )
        }
        for ((Field { column, .. }, ty), ordinal) in rows.fields.iter().zip(types).zip(1_usize..) {
            if !self.dialect().can_coerce(&column.ty, ty) {
                bail!(
                    TypeMismatch,
                    "recursion step relation output type ({}) is not coercible to recursion base relation output type \
                     ({ty}) at column {ordinal}",
                    column.ty
                )
            }
        }
        Ok(self.coerce_relation(rows, types))
    }
}

/// The union, its base and its step, if the query has that form and the step's `FROM` clause reads the query.
fn recursive_union(
    named: &ast::NamedQuery,
) -> Result<Option<(&ast::SetOperation, &[ast::QueryBody], &ast::QueryBody)>> {
    let query = &named.query;
    let QueryBodyKind::SetOperation(union) = &query.body.kind else { return Ok(None) };
    let Some((step, base)) = union.operands.split_last() else { return Ok(None) };
    let search = Search { name: named.name.normalized() };
    if union.operator != SetOperator::Union || !search.body(step)? {
        return Ok(None);
    }
    let mut select = step;
    while let QueryBodyKind::Nested(nested) = &select.kind {
        if nested.limit.is_some() && !matches!(nested.body.kind, QueryBodyKind::Select(_)) {
            fail!(nested.location, InvalidLimitClause, "FETCH FIRST / LIMIT clause in the step relation of recursion")
        }
        select = &nested.body;
    }
    if !matches!(select.kind, QueryBodyKind::Select(_)) {
        return Ok(None);
    }
    let clauses = [
        ("WITH", query.with.is_some()),
        ("ORDER BY", !query.order_by.is_empty()),
        ("OFFSET", query.offset.is_some()),
        ("FETCH FIRST / LIMIT", query.limit.is_some()),
        ("CORRESPONDING", union.corresponding.is_some()),
    ];
    if let Some((clause, _)) = clauses.iter().find(|(_, present)| *present) {
        fail!(query.location, NotSupported, "immediate {clause} clause in recursive query is not supported")
    }
    Ok(Some((union, base, step)))
}

/// Looks for a table's name in `FROM` clauses. It fails where more rows in that table could mean fewer in the result.
struct Search {
    name: String,
}

impl Search {
    fn is_wanted(&self, name: &ast::QualifiedName) -> bool {
        matches!(name.parts.as_slice(), [only] if only.normalized() == self.name)
    }

    fn query(&self, query: &ast::Query) -> Result<bool> {
        let mut named = query.with.iter().flat_map(|with| &with.queries);
        if named.any(|named| named.name.normalized() == self.name) { Ok(false) } else { self.body(&query.body) }
    }

    fn body(&self, body: &ast::QueryBody) -> Result<bool> {
        with_stack(|| match &body.kind {
            QueryBodyKind::Select(select) => {
                select.from.iter().try_fold(false, |found, relation| Ok(self.relation(relation)? || found))
            }
            QueryBodyKind::Table(name) => Ok(self.is_wanted(name)),
            QueryBodyKind::Values(_) => Ok(false),
            QueryBodyKind::Nested(query) => self.query(query),
            QueryBodyKind::SetOperation(ast::SetOperation { operator, distinct, operands, .. }) => {
                let mut found = false;
                for (position, operand) in operands.iter().enumerate() {
                    let allowed = match operator {
                        SetOperator::Union => true,
                        SetOperator::Intersect => *distinct,
                        SetOperator::Except => *distinct && position == 0,
                    };
                    let here = self.body(operand)?;
                    if here && !allowed {
                        fail!(
                            operand.location,
                            InvalidRecursiveReference,
                            "recursive reference in this side of {operator}"
                        )
                    }
                    found |= here;
                }
                Ok(found)
            }
        })
    }

    fn relation(&self, relation: &ast::Relation) -> Result<bool> {
        with_stack(|| match &relation.kind {
            RelationKind::Table { name, .. } => Ok(self.is_wanted(name)),
            RelationKind::Subquery(query) | RelationKind::Lateral(query) => self.query(query),
            RelationKind::Aliased { relation, .. } | RelationKind::Sampled { relation, .. } => self.relation(relation),
            RelationKind::Join(join) => {
                let (left, right) = (self.relation(&join.left)?, self.relation(&join.right)?);
                let side = match join.kind {
                    JoinKind::Left | JoinKind::Full if right => "right",
                    JoinKind::Right | JoinKind::Full if left => "left",
                    _ => return Ok(left || right),
                };
                fail!(
                    relation.location,
                    InvalidRecursiveReference,
                    "recursive reference in {side} source of {} join",
                    join.kind
                )
            }
            _ => Ok(false),
        })
    }
}
