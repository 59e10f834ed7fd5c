//! `UNION`, `INTERSECT` and `EXCEPT`.

use indexmap::IndexMap;
use lakegate_plan::{Plan, SetOperator};
use lakegate_syntax::ast;
use lakegate_types::{Result, Type, bail};

use crate::analyzer::Analyzer;
use crate::scope::{Field, Relation, Scope};

impl<'a> Analyzer<'a> {
    /// Combines `operands`, which are all or the first of the operation's.
    pub(super) fn set_operation(
        &mut self,
        operation: &ast::SetOperation,
        operands: &'a [ast::QueryBody],
        scope: &Scope<'a>,
    ) -> Result<Relation> {
        let name = operation.operator;
        let mut inputs: Vec<_> =
            operands.iter().map(|operand| self.query_body(operand, scope)).collect::<Result<_>>()?;
        if let (Some(by), [left, right]) = (&operation.corresponding, inputs.as_mut_slice()) {
            if !by.is_empty() {
                bail!(NotSupported, "CORRESPONDING with columns is unsupported")
            }
            (left.fields, right.fields) = corresponding(&left.fields, &right.fields)?.into_iter().unzip();
        }

        let first = inputs.first().map(|input| input.fields.clone()).unwrap_or_default();
        let mut types = vec![Type::Unknown; first.len()];
        for Relation { fields, .. } in &inputs {
            if fields.len() != types.len() {
                bail!(TypeMismatch, "{name} query has different number of fields: {}, {}", types.len(), fields.len())
            }
            for ((ty, Field { column, .. }), ordinal) in types.iter_mut().zip(fields).zip(1_usize..) {
                let Some(common) = self.dialect().common_type(ty, &column.ty) else {
                    bail!(TypeMismatch, "column {ordinal} in {name} query has incompatible types: {ty}, {}", column.ty)
                };
                *ty = common;
            }
        }
        let inputs = inputs.into_iter().map(|input| self.coerce_relation(input, &types)).collect();
        self.combine(operation, inputs, first, &types)
    }

    /// Builds the operator over inputs that yield exactly `types`. The result has the names of `fields`.
    pub(super) fn combine(
        &mut self,
        operation: &ast::SetOperation,
        inputs: Vec<Plan>,
        mut fields: Vec<Field>,
        types: &[Type],
    ) -> Result<Relation> {
        let operator = match operation.operator {
            ast::SetOperator::Union => SetOperator::Union,
            ast::SetOperator::Intersect => SetOperator::Intersect,
            ast::SetOperator::Except => SetOperator::Except,
        };
        let compares = operation.distinct || operator != SetOperator::Union;
        if let Some(ty) = types.iter().find(|ty| compares && !ty.is_comparable()) {
            bail!(TypeMismatch, "Type {ty} is not comparable and therefore cannot be used in {}", operation.operator)
        }
        for (field, ty) in fields.iter_mut().zip(types) {
            field.column = self.ids.column(field.column.name.clone(), ty.clone());
        }
        let columns = fields.iter().map(|field| field.column.clone()).collect();
        Ok(Relation { plan: Plan::SetOperation { operator, all: !operation.distinct, columns, inputs }, fields })
    }

    /// A plan that yields exactly the relation's fields, as `types`.
    pub(super) fn coerce_relation(&mut self, relation: Relation, types: &[Type]) -> Plan {
        if relation.fields.iter().map(|field| &field.column.ty).eq(types) {
            return relation.into_visible().0;
        }
        let coerced = relation.fields.iter().zip(types).map(|(Field { column, .. }, ty)| match column.ty == *ty {
            true => column.pass(),
            false => (self.ids.column(column.name.clone(), ty.clone()), column.expr().cast(ty)),
        });
        relation.plan.project(coerced.collect())
    }
}

/// The pairs of fields that have one name, in the left side's order.
fn corresponding(left: &[Field], right: &[Field]) -> Result<Vec<(Field, Field)>> {
    let (left, right) = (by_name(left)?, by_name(right)?);
    let pairs: Vec<_> =
        left.into_iter().filter_map(|(name, left)| Some((left.clone(), Field::clone(right.get(&name)?)))).collect();
    if pairs.is_empty() {
        bail!(MismatchedColumnAliases, "No corresponding columns")
    }
    Ok(pairs)
}

fn by_name(fields: &[Field]) -> Result<IndexMap<String, &Field>> {
    let mut by_name = IndexMap::new();
    for field in fields {
        let Some(name) = field.normalized_name() else {
            bail!(MissingColumnName, "Anonymous columns are not allowed in set operations with CORRESPONDING")
        };
        if by_name.insert(name.clone(), field).is_some() {
            bail!(AmbiguousName, "Duplicate columns found when using CORRESPONDING in set operations: {name}")
        }
    }
    Ok(by_name)
}
