//! Comparisons, `BETWEEN`, `IN`, `LIKE` and `IS`.

use lakegate_plan::{Comparison, Expr, Op, names};
use lakegate_syntax::ast::{self, ComparisonOperator, IsTest, Predicate, Quantifier};
use lakegate_types::{Location, Result, Type, bail};

use super::reuse::Bindings;

use crate::analyzer::Analyzer;
use crate::scope::Scope;

impl<'a> Analyzer<'a> {
    /// Tests `value`, which was written at `location`.
    pub(super) fn predicate(
        &mut self,
        value: Expr,
        location: Location,
        predicate: &'a Predicate,
        scope: &Scope<'a>,
    ) -> Result<Expr> {
        let (test, negated) = match predicate {
            Predicate::Comparison { operator, right } => {
                let right = self.expr(right, scope)?;
                (self.compare(value, comparison(*operator), right)?, false)
            }
            Predicate::DistinctFrom { negated, right } => {
                let right = self.expr(right, scope)?;
                (self.compare(value, Comparison::Identical, right)?, !negated)
            }
            Predicate::Between { negated, symmetric, low, high } => {
                let bounds = [self.expr(low, scope)?, self.expr(high, scope)?];
                (self.between(value, bounds, *symmetric)?, *negated)
            }
            Predicate::InList { negated, list } => {
                let mut operands = vec![(value, location)];
                operands.append(&mut self.located(list, scope)?);
                let (operands, ty) = self.unify(operands, "IN value and list items")?;
                if !ty.is_comparable() {
                    bail!(TypeMismatch, "Cannot apply operator: {ty} = {ty}")
                }
                (Expr::new(Op::In, operands, Type::Boolean), *negated)
            }
            Predicate::InSubquery { negated, query } => (self.any(value, Comparison::Equal, query, scope)?, *negated),
            Predicate::Quantified { operator, quantifier, query } => {
                let comparison = comparison(*operator);
                match comparison.negated().filter(|_| *quantifier == Quantifier::All) {
                    Some(opposite) => (self.any(value, opposite, query, scope)?, true),
                    None => (self.any(value, comparison, query, scope)?, false),
                }
            }
            Predicate::Like { negated, pattern, escape } => {
                (self.like(value, location, pattern, escape.as_ref(), scope)?, *negated)
            }
            Predicate::Is { negated, test: IsTest::Null } => (value.null_test(), *negated),
            Predicate::Is { negated, test } => {
                let value = self.coerce(value, &Type::Boolean, "Boolean test value", location)?;
                let test = match test {
                    IsTest::Null | IsTest::Unknown => value.null_test(),
                    _ => value.compare(Comparison::Identical, Expr::boolean(*test == IsTest::True)),
                };
                (test, *negated)
            }
            Predicate::Match { unique, kind, query } => (self.matches(value, *kind, *unique, query, scope)?, false),
            Predicate::Overlaps(right) => {
                let right = self.expr(right, scope)?;
                (self.overlaps(value, right)?, false)
            }
        };
        Ok(if negated { test.negate() } else { test })
    }

    pub(crate) fn compare(&self, left: Expr, comparison: Comparison, right: Expr) -> Result<Expr> {
        let common = self.dialect().common_type(&left.ty, &right.ty);
        let Some(ty) = common.filter(|ty| supports(ty, comparison)) else {
            // Trino names the operator that it would have compiled.
            let symbol = match comparison {
                Comparison::Greater | Comparison::GreaterOrEqual => comparison.flipped().symbol(),
                Comparison::NotEqual => Comparison::Equal.symbol(),
                _ => comparison.symbol(),
            };
            bail!(TypeMismatch, "Cannot apply operator: {} {symbol} {}", left.ty, right.ty)
        };
        Ok(left.cast(&ty).compare(comparison, right.cast(&ty)))
    }

    fn between(&mut self, value: Expr, [low, high]: [Expr; 2], symmetric: bool) -> Result<Expr> {
        let dialect = self.dialect();
        let common = dialect.common_type(&value.ty, &low.ty).and_then(|ty| dialect.common_type(&ty, &high.ty));
        let Some(ty) = common.filter(Type::is_orderable) else {
            bail!(TypeMismatch, "Cannot check if {} is BETWEEN {} and {}", value.ty, low.ty, high.ty)
        };
        let mut bindings = Bindings::default();
        let value = self.bind_unless_small(value.cast(&ty), &mut bindings);
        let within = |low: Expr, high: Expr| {
            let above = value.clone().compare(Comparison::GreaterOrEqual, low);
            Expr::and([above, value.clone().compare(Comparison::LessOrEqual, high)])
        };
        let (low, high) = (low.cast(&ty), high.cast(&ty));
        let test = if symmetric {
            let [low, high] = [low, high].map(|bound| self.bind_unless_small(bound, &mut bindings));
            Expr::or([within(low.clone(), high.clone()), within(high, low)])
        } else {
            within(low, high)
        };
        Ok(bindings.around(test))
    }

    fn like(
        &mut self,
        value: Expr,
        location: Location,
        pattern: &'a ast::Expr,
        escape: Option<&'a ast::Expr>,
        scope: &Scope<'a>,
    ) -> Result<Expr> {
        let mut operands = vec![match value.ty {
            Type::Char(_) => value,
            _ => self.varchar(value, "Left side of LIKE expression", location)?,
        }];
        for (operand, role) in [(Some(pattern), "Pattern for LIKE expression"), (escape, "Escape for LIKE expression")]
        {
            if let Some(operand) = operand {
                let typed = self.expr(operand, scope)?;
                operands.push(self.varchar(typed, role, operand.location)?);
            }
        }
        self.call(names::LIKE, operands)
    }

    /// Leaves a `varchar` of any length as it is.
    pub(super) fn varchar(&self, expr: Expr, role: &str, location: Location) -> Result<Expr> {
        if let Type::Varchar(_) = expr.ty { Ok(expr) } else { self.coerce(expr, &Type::VARCHAR, role, location) }
    }
}

pub(super) fn supports(ty: &Type, comparison: Comparison) -> bool {
    match comparison {
        Comparison::Equal | Comparison::NotEqual | Comparison::Identical => ty.is_comparable(),
        _ => ty.is_orderable(),
    }
}

fn comparison(operator: ComparisonOperator) -> Comparison {
    match operator {
        ComparisonOperator::Equal => Comparison::Equal,
        ComparisonOperator::NotEqual => Comparison::NotEqual,
        ComparisonOperator::Less => Comparison::Less,
        ComparisonOperator::LessOrEqual => Comparison::LessOrEqual,
        ComparisonOperator::Greater => Comparison::Greater,
        ComparisonOperator::GreaterOrEqual => Comparison::GreaterOrEqual,
    }
}
