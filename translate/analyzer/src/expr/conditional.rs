//! `CASE`, `IF` and `NULLIF`.

use itertools::Itertools;
use lakegate_plan::{Comparison, Expr, Op};
use lakegate_syntax::ast::{self, ComparisonOperator, Predicate, When};
use lakegate_types::{Result, bail};

use super::reuse::Bindings;
use crate::analyzer::Analyzer;
use crate::scope::Scope;

impl<'a> Analyzer<'a> {
    pub(super) fn searched_case(
        &mut self,
        branches: &'a [When<ast::Expr>],
        otherwise: Option<&'a ast::Expr>,
        scope: &Scope<'a>,
    ) -> Result<Expr> {
        let conditions = branches.iter().map(|branch| self.boolean(&branch.condition, "CASE WHEN clause", scope));
        let conditions = conditions.collect::<Result<_>>()?;
        self.case(conditions, branches.iter().map(|branch| &branch.result).chain(otherwise), "All CASE results", scope)
    }

    pub(super) fn simple_case(
        &mut self,
        operand: &'a ast::Expr,
        branches: &'a [When<Predicate>],
        otherwise: Option<&'a ast::Expr>,
        scope: &Scope<'a>,
    ) -> Result<Expr> {
        let value = self.expr(operand, scope)?;

        // The operand and all plain `WHEN` values are compared as one type.
        let mut common = value.ty.clone();
        let mut candidates = Vec::new();
        for branch in branches {
            let Predicate::Comparison { operator: ComparisonOperator::Equal, right } = &branch.condition else {
                candidates.push(None);
                continue;
            };
            let candidate = self.expr(right, scope)?;
            let Some(wider) = self.dialect().common_type(&common, &candidate.ty) else {
                fail!(
                    right.location,
                    TypeMismatch,
                    "CASE operand type does not match WHEN clause operand type: {} vs {}",
                    value.ty,
                    candidate.ty
                )
            };
            common = wider;
            candidates.push(Some(candidate));
        }

        let mut bindings = Bindings::default();
        let mut value = value.cast(&common);
        // A subquery is computed apart from the expression, where it could not read a variable.
        if branches.iter().all(|branch| branch.condition.subquery().is_none()) {
            value = self.bind(value, &mut bindings);
        }
        let mut conditions = Vec::new();
        for (branch, candidate) in branches.iter().zip(candidates) {
            let value = self.repeat(&value, "The operand of a CASE with subquery predicates")?;
            let condition = match candidate {
                Some(candidate) => self.compare(value, Comparison::Equal, candidate),
                None => self.predicate(value, operand.location, &branch.condition, scope),
            };
            conditions.push(condition.map_err(|error| error.at(branch.location))?);
        }
        let results = branches.iter().map(|branch| &branch.result).chain(otherwise);
        Ok(bindings.around(self.case(conditions, results, "All CASE results", scope)?))
    }

    pub(super) fn if_else(
        &mut self,
        condition: &'a ast::Expr,
        then: &'a ast::Expr,
        otherwise: Option<&'a ast::Expr>,
        scope: &Scope<'a>,
    ) -> Result<Expr> {
        let condition = self.boolean(condition, "IF condition", scope)?;
        self.case(vec![condition], [then].into_iter().chain(otherwise), "Result types for IF", scope)
    }

    pub(super) fn null_if(&mut self, first: &'a ast::Expr, second: &'a ast::Expr, scope: &Scope<'a>) -> Result<Expr> {
        let (first, second) = (self.expr(first, scope)?, self.expr(second, scope)?);
        if self.dialect().common_type(&first.ty, &second.ty).is_none() {
            bail!(TypeMismatch, "Types are not comparable with NULLIF: {} vs {}", first.ty, second.ty)
        }
        let mut bindings = Bindings::default();
        let first = self.bind(first, &mut bindings);
        let equal = self.compare(first.clone(), Comparison::Equal, second)?;
        Ok(bindings.around(Expr::if_else(equal, Expr::null(first.ty.clone()), first)))
    }

    /// `results` has one for each condition, and then the default if there is one.
    fn case(
        &mut self,
        conditions: Vec<Expr>,
        results: impl Iterator<Item = &'a ast::Expr>,
        role: &str,
        scope: &Scope<'a>,
    ) -> Result<Expr> {
        let (mut results, ty) = self.of_one_type(results, role, scope)?;
        if results.len() == conditions.len() {
            results.push(Expr::null(ty.clone()));
        }
        Ok(Expr::new(Op::Case, conditions.into_iter().interleave(results).collect(), ty))
    }
}
