//! Joins.

use std::collections::HashSet;

use lakegate_plan::{Comparison, Expr, JoinKind, Op};
use lakegate_syntax::ast::{self, ExprKind, Ident, JoinCriteria, Literal, RelationKind};
use lakegate_types::{Result, Type, bail, error};

use crate::analyzer::Analyzer;
use crate::scope::{Field, Relation, Resolution, Scope};

impl<'a> Analyzer<'a> {
    pub(super) fn join(
        &mut self,
        left: Relation,
        kind: ast::JoinKind,
        right: &'a ast::Relation,
        criteria: Option<&'a JoinCriteria>,
        scope: &Scope<'a>,
    ) -> Result<Relation> {
        let right = match unaliased(right) {
            RelationKind::Nearest(nearest) => return self.join_nearest(left, kind, (right, nearest), criteria, scope),
            RelationKind::Lateral(_) | RelationKind::Unnest { .. } | RelationKind::JsonTable(_) => {
                let lateral = self.relation(right, &scope.with_fields(left.fields.clone()))?;
                self.verify_lateral(&left, kind, &lateral)?;
                verify_lateral_criteria(kind, unaliased(right), criteria)?;
                lateral
            }
            _ => self.relation(right, scope)?,
        };
        let kind = match kind {
            ast::JoinKind::Inner | ast::JoinKind::Cross => JoinKind::Inner,
            ast::JoinKind::Left => JoinKind::Left,
            ast::JoinKind::Right => JoinKind::Right,
            ast::JoinKind::Full => JoinKind::Full,
        };
        let condition = match criteria {
            None => None,
            Some(JoinCriteria::On(condition)) => Some(condition),
            Some(JoinCriteria::Using(names)) => return self.join_using(left, kind, right, names),
            Some(JoinCriteria::Natural) => bail!(NotSupported, "Natural join not supported"),
        };
        let mut fields = left.fields;
        fields.extend(right.fields);
        let condition = match condition {
            Some(condition) => {
                self.verify_scalar(condition, "JOIN clause")?;
                self.condition(condition, "JOIN ON", &scope.with_fields(fields.clone()))?
            }
            None => Expr::boolean(true),
        };
        Ok(Relation { plan: left.plan.join(kind, right.plan, condition), fields })
    }

    /// A right row that depends on a left row cannot be kept without one.
    fn verify_lateral(&self, left: &Relation, kind: ast::JoinKind, lateral: &Relation) -> Result<()> {
        if !matches!(kind, ast::JoinKind::Right | ast::JoinKind::Full) {
            return Ok(());
        }
        let read = lateral.plan.outer_columns();
        let Some(field) = left.fields.iter().find(|field| read.contains(&field.column.id)) else { return Ok(()) };
        match self.mentions.get(field.column.id) {
            Some(mention) => {
                fail!(mention.location, InvalidColumnReference, "LATERAL reference not allowed in {kind} JOIN")
            }
            None => bail!(InvalidColumnReference, "LATERAL reference not allowed in {kind} JOIN"),
        }
    }

    /// Yields each named column once and without a qualifier, and then the other columns of both sides.
    fn join_using(&mut self, left: Relation, kind: JoinKind, right: Relation, names: &[Ident]) -> Result<Relation> {
        let [left_scope, right_scope] = [left.fields, right.fields].map(|fields| Scope::default().with_fields(fields));
        let (mut conditions, mut merged, mut used) = (Vec::new(), Vec::new(), HashSet::new());
        for name in names {
            let (left, right) = (using_column(&left_scope, name, "left")?, using_column(&right_scope, name, "right")?);
            if !used.insert(left.as_column()) {
                fail!(
                    name.location,
                    DuplicateColumnName,
                    "Column '{}' appears multiple times in USING clause",
                    name.value
                )
            }
            used.insert(right.as_column());
            let common = self.dialect().common_type(&left.ty, &right.ty).filter(Type::is_comparable);
            let Some(ty) = common else {
                fail!(name.location, TypeMismatch, "Cannot apply operator: {} = {}", left.ty, right.ty)
            };
            let (left, right) = (left.cast(&ty), right.cast(&ty));
            conditions.push(left.clone().compare(Comparison::Equal, right.clone()));
            let value = match kind {
                JoinKind::Inner | JoinKind::Left => left,
                JoinKind::Right if ty.has_unique_form() => right,
                _ => Expr::new(Op::Coalesce, vec![left, right], ty.clone()),
            };
            merged.push((self.ids.column(name.value.as_str(), ty), value));
        }
        let others = left_scope.fields().iter().chain(right_scope.fields());
        let others = others.filter(|field| !used.contains(&Some(field.column.id))).cloned();
        let fields = merged.iter().map(|(column, _)| Field::named(column.clone())).chain(others).collect();
        Ok(Relation { plan: left.plan.join(kind, right.plan, Expr::and(conditions)).extend(merged), fields })
    }
}

pub(super) fn unaliased(mut relation: &ast::Relation) -> &RelationKind {
    while let RelationKind::Aliased { relation: inner, .. } = &relation.kind {
        relation = inner;
    }
    &relation.kind
}

pub(super) fn verify_lateral_criteria(
    kind: ast::JoinKind,
    right: &RelationKind,
    criteria: Option<&JoinCriteria>,
) -> Result<()> {
    let is_true = |condition: &ast::Expr| condition.kind == ExprKind::Literal(Literal::Boolean(true));
    let what = match (criteria, right) {
        (None, _) => return Ok(()),
        (Some(JoinCriteria::On(condition)), _) if is_true(condition) => return Ok(()),
        (_, RelationKind::Unnest { .. }) => "UNNEST",
        (_, RelationKind::JsonTable(_)) => "JSON_TABLE",
        (_, RelationKind::Nearest(_)) => "NEAREST",
        _ if kind == ast::JoinKind::Full => "LATERAL relation",
        _ => return Ok(()),
    };
    let refusal = error!(NotSupported, "{kind} JOIN involving {what} is only supported with condition ON TRUE");
    Err(if let Some(JoinCriteria::On(condition)) = criteria { refusal.at(condition.location) } else { refusal })
}

fn using_column(side: &Scope, name: &Ident, side_name: &str) -> Result<Expr> {
    match side.resolve(&[name.normalized()]).map_err(|error| error.at(name.location))? {
        Resolution::Field(field) => Ok(field.column.expr()),
        _ => fail!(name.location, ColumnNotFound, "Column '{}' is missing from {side_name} side of join", name.value),
    }
}
