//! Moves a widening cast from a column to the constant that it is compared with, so that sources can filter.

use std::cmp::Ordering;

use lakegate_plan::{Comparison, Expr, Op};
use lakegate_types::Type;

use crate::Optimizer;
use crate::properties::has_digits_for;

impl Optimizer<'_> {
    pub(super) fn unwrap_cast_in_comparison(
        &self,
        comparison: Comparison,
        cast: &Expr,
        bound: &Expr,
    ) -> Option<(Comparison, Expr, Expr)> {
        use Comparison::*;
        let value = widened(cast)?;
        // `char` sorts as if padded, and `varchar` does not.
        if matches!(value.ty, Type::Char(_)) && !matches!(comparison, Equal | NotEqual | Identical) {
            return None;
        }
        let (narrow, rounding) = self.narrow(bound, &value.ty)?;
        // No value of the narrow type lies between the bound and its rounded form.
        let comparison = match (rounding, comparison) {
            (Ordering::Equal, _) => comparison,
            (Ordering::Greater, Less | LessOrEqual) => Less,
            (Ordering::Greater, Greater | GreaterOrEqual) => GreaterOrEqual,
            (Ordering::Less, Less | LessOrEqual) => LessOrEqual,
            (Ordering::Less, Greater | GreaterOrEqual) => Greater,
            _ => return None,
        };
        Some((comparison, value.clone(), narrow))
    }

    pub(super) fn unwrap_cast_in_list(&self, cast: &Expr, list: &[Expr]) -> Option<Expr> {
        let value = widened(cast)?;
        let mut args = vec![value.clone()];
        for item in list {
            let (narrow, rounding) = self.narrow(item, &value.ty)?;
            args.extend(rounding.is_eq().then_some(narrow));
        }
        (args.len() > 1).then(|| Expr::new(Op::In, args, Type::Boolean))
    }

    /// The literal as the narrower type, and which way that changed it.
    pub(super) fn narrow(&self, literal: &Expr, ty: &Type) -> Option<(Expr, Ordering)> {
        let original = literal.as_literal().filter(|value| !value.as_f64().is_some_and(f64::is_nan))?;
        let narrow = Expr::literal(self.functions.evaluate(&literal.clone().cast(ty)).ok()?, ty.clone());
        let restored = self.functions.evaluate(&narrow.clone().cast(&literal.ty)).ok()?;
        let rounding = match (restored.as_f64(), original.as_f64()) {
            (Some(restored), Some(original)) => restored.partial_cmp(&original)?,
            _ => restored.cmp(original),
        };
        Some((narrow, rounding))
    }
}

/// The argument of a cast that keeps every value, and their order.
fn widened(cast: &Expr) -> Option<&Expr> {
    let (Op::Cast, [value]) = (&cast.op, cast.args.as_slice()) else { return None };
    let widens = match (&value.ty, &cast.ty) {
        (Type::Tinyint | Type::Smallint | Type::Integer | Type::Real, Type::Double)
        | (Type::Date, Type::Timestamp(_)) => true,
        (Type::Timestamp(from), Type::Timestamp(to)) | (Type::TimestampTz(from), Type::TimestampTz(to)) => from <= to,
        (Type::Varchar(Some(from)) | Type::Char(from), Type::Varchar(to)) => to.is_none_or(|to| *from <= to),
        // The common type of two decimals stops at 38 digits, where a cast could fail a comparison that has an answer.
        (Type::Decimal { scale: from, .. }, Type::Decimal { precision: Type::MAX_DECIMAL_PRECISION, scale: to }) => {
            from <= to
        }
        (from, to) => has_digits_for(to, from),
    };
    widens.then_some(value)
}
