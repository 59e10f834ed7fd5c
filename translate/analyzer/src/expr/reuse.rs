//! Operands that a special form reads more than once.

use lakegate_plan::{ColumnId, Expr, Op};
use lakegate_types::{Result, bail};

use crate::analyzer::Analyzer;

/// The most nodes in an operand that is cheap to evaluate twice.
const SMALL_OPERAND: usize = 16;
/// Operands that are copied may nest, which multiplies their size at each level.
const MAX_REPEATED_SIZE: usize = 10_000;

/// The operands that are evaluated once, ahead of the expression that reads them.
#[derive(Default)]
pub(super) struct Bindings(Vec<(ColumnId, Expr)>);

impl Bindings {
    pub(super) fn around(self, body: Expr) -> Expr {
        self.0.into_iter().rev().fold(body, |body, (variable, value)| {
            let ty = body.ty.clone();
            Expr::new(Op::Let(variable), vec![value, body], ty)
        })
    }
}

impl Analyzer<'_> {
    /// A column or a literal that stands for `operand` within `bindings`.
    pub(super) fn bind(&mut self, operand: Expr, bindings: &mut Bindings) -> Expr {
        if matches!(operand.op, Op::Column(_) | Op::Literal(_)) {
            return operand;
        }
        let variable = self.ids.column("operand", operand.ty.clone());
        bindings.0.push((variable.id, operand));
        variable.expr()
    }

    /// Like [`Self::bind`], but leaves a small operand as it is, so that its comparisons can be pushed down.
    pub(super) fn bind_unless_small(&mut self, operand: Expr, bindings: &mut Bindings) -> Expr {
        let mut nodes = 0;
        let unfit = operand.any(&mut |part| {
            nodes += 1;
            nodes > SMALL_OPERAND || matches!(part.op, Op::Let(_) | Op::Lambda(_))
        });
        if unfit || !self.is_repeatable(&operand) { self.bind(operand, bindings) } else { operand }
    }

    /// A copy of an operand of `form` that [`Self::bind`] cannot serve, since another operator reads it.
    pub(crate) fn repeat(&mut self, operand: &Expr, form: &str) -> Result<Expr> {
        if !self.is_deterministic(operand) {
            bail!(NotSupported, "{form} must be deterministic: compute it in a subquery first")
        }
        let before = self.size();
        let copy = self.copy_expr(operand);
        if self.size() - before > MAX_REPEATED_SIZE {
            bail!(
                NotSupported,
                "{form} has more than {MAX_REPEATED_SIZE} columns and expressions: compute it in a subquery first"
            )
        }
        Ok(copy)
    }

    /// Whether evaluating the expression again is sure to give the same value.
    pub(crate) fn is_repeatable(&self, expr: &Expr) -> bool {
        self.is_deterministic(expr) && !expr.any(&mut |part| matches!(part.op, Op::Subquery(_)))
    }

    fn is_deterministic(&self, expr: &Expr) -> bool {
        !expr.any(&mut |part| matches!(&part.op, Op::Call(name) if !self.context.functions.is_deterministic(name)))
    }
}
