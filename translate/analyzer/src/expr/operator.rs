//! Arithmetic, concatenation and logic.

use lakegate_plan::{Expr, Op, names};
use lakegate_syntax::ast::{self, BinaryOperator, UnaryOperator};
use lakegate_types::{ErrorCode, Result, Type, bail, error};

use crate::analyzer::Analyzer;
use crate::scope::Scope;

impl<'a> Analyzer<'a> {
    pub(super) fn unary(&mut self, operator: UnaryOperator, operand: &'a ast::Expr, scope: &Scope<'a>) -> Result<Expr> {
        let operand = self.expr(operand, scope)?;
        let ty = operand.ty.clone();
        match operator {
            UnaryOperator::Minus => self.operator(names::NEGATE, vec![operand], &|| format!("Cannot negate {ty}")),
            UnaryOperator::Plus if ty.is_integer() || ty.is_float() => Ok(operand),
            UnaryOperator::Plus => bail!(TypeMismatch, "Unary '+' operator cannot be applied to {ty} type"),
        }
    }

    pub(super) fn binary(
        &mut self,
        operator: BinaryOperator,
        left: &'a ast::Expr,
        right: &'a ast::Expr,
        scope: &Scope<'a>,
    ) -> Result<Expr> {
        let (left, right) = (self.expr(left, scope)?, self.expr(right, scope)?);
        let name = match operator {
            BinaryOperator::Add => names::ADD,
            BinaryOperator::Subtract => names::SUBTRACT,
            BinaryOperator::Multiply => names::MULTIPLY,
            BinaryOperator::Divide => names::DIVIDE,
            BinaryOperator::Modulo => names::MODULUS,
            BinaryOperator::Concat => return self.call("concat", vec![left, right]),
        };
        let (left_type, right_type) = (left.ty.clone(), right.ty.clone());
        self.operator(name, vec![left, right], &|| {
            format!("Cannot apply operator: {left_type} {operator} {right_type}")
        })
    }

    /// Terms are not flattened, because a `BETWEEN` among them may be a grouping key.
    pub(super) fn logical(&mut self, op: Op, terms: &'a [ast::Expr], scope: &Scope<'a>) -> Result<Expr> {
        let terms = terms.iter().map(|term| self.boolean(term, "Logical expression term", scope));
        Ok(Expr::new(op, terms.collect::<Result<_>>()?, Type::Boolean))
    }

    /// Calls an operator. `mismatch` gives the message if it does not take these types.
    pub(super) fn operator(&self, name: &str, operands: Vec<Expr>, mismatch: &dyn Fn() -> String) -> Result<Expr> {
        self.call(name, operands).map_err(|error| match error.code() {
            ErrorCode::FunctionNotFound => error!(TypeMismatch, "{}", mismatch()),
            _ => error,
        })
    }
}
