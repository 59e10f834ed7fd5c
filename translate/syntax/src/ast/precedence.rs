//! How tightly each kind of expression binds. A higher number binds tighter.

use super::{BinaryOperator, Expr, ExprKind};

pub(crate) const AND: u8 = 2;
pub(crate) const NOT: u8 = 3;
/// The loosest expression that a predicate takes as an operand.
pub(crate) const VALUE: u8 = 5;
pub(crate) const AT: u8 = 9;
pub(crate) const PRIMARY: u8 = 10;

impl BinaryOperator {
    pub(crate) fn precedence(self) -> u8 {
        match self {
            Self::Concat => VALUE,
            Self::Add | Self::Subtract => 6,
            Self::Multiply | Self::Divide | Self::Modulo => 7,
        }
    }
}

impl Expr {
    pub(crate) fn precedence(&self) -> u8 {
        match &self.kind {
            ExprKind::Lambda { .. } => 0,
            ExprKind::Or(_) => 1,
            ExprKind::And(_) => AND,
            ExprKind::Not(_) => NOT,
            ExprKind::Predicate { .. } => 4,
            ExprKind::Binary { operator, .. } => operator.precedence(),
            ExprKind::Unary { .. } => 8,
            ExprKind::AtTimeZone { .. } | ExprKind::AtLocal(_) => AT,
            _ => PRIMARY,
        }
    }
}
