//! `(start, end) OVERLAPS (start, end)`, where an end may be an interval.

use lakegate_plan::{Comparison, Expr, names};
use lakegate_types::{Result, Type, bail, error};

use super::reuse::Bindings;
use super::row_field;
use crate::analyzer::Analyzer;
use crate::data_type::{is_datetime, is_interval};

impl Analyzer<'_> {
    /// The SQL standard's definition, under which one NULL end need not make the result NULL.
    pub(super) fn overlaps(&mut self, left: Expr, right: Expr) -> Result<Expr> {
        verify_period(&left.ty)?;
        verify_period(&right.ty)?;
        let mismatch = error!(TypeMismatch, "Cannot apply OVERLAPS to {} and {}", left.ty, right.ty);
        let ty = self.dialect().common_type(&left.ty, &right.ty).ok_or_else(|| mismatch.clone())?;
        let mut bindings = Bindings::default();
        let mut ends = |period: Expr| self.ordered_ends(period.cast(&ty), &mut bindings).map_err(|_| mismatch.clone());
        let (first, second) = (ends(left)?, ends(right)?);

        let test = |left: &Expr, comparison, right: &Expr| left.clone().compare(comparison, right.clone());
        let starts_within = |[start, end]: &[Expr; 2], [other_start, other_end]: &[Expr; 2]| {
            let is_past = Expr::and([start, end].map(|edge| test(edge, Comparison::GreaterOrEqual, other_end)));
            Expr::and([test(start, Comparison::Greater, other_start), is_past.negate()])
        };
        let ends_are_known =
            [Comparison::Equal, Comparison::NotEqual].map(|either| test(&first[1], either, &second[1]));
        let start_together = Expr::and([test(&first[0], Comparison::Equal, &second[0]), Expr::or(ends_are_known)]);
        Ok(bindings.around(Expr::or([starts_within(&first, &second), starts_within(&second, &first), start_together])))
    }

    /// The earlier end and then the later one. A NULL counts as later.
    fn ordered_ends(&mut self, period: Expr, bindings: &mut Bindings) -> Result<[Expr; 2]> {
        let period = self.bind(period, bindings);
        let (start, mut end) = (row_field(period.clone(), 0)?, row_field(period, 1)?);
        if is_interval(&end.ty) {
            end = self.call(names::ADD, vec![start.clone(), end])?;
        }
        let ty = self
            .dialect()
            .common_type(&start.ty, &end.ty)
            .ok_or_else(|| error!(TypeMismatch, "The period's ends differ in type"))?;
        let (start, end) = (start.cast(&ty), end.cast(&ty));
        let is_reversed = end.clone().compare(Comparison::Less, start.clone());
        let swap = self.bind(Expr::or([start.clone().null_test(), is_reversed]), bindings);
        let ends = [Expr::if_else(swap.clone(), end.clone(), start.clone()), Expr::if_else(swap, start, end)];
        Ok(ends.map(|end| self.bind(end, bindings)))
    }
}

fn verify_period(ty: &Type) -> Result<()> {
    match (ty, ty.children().as_slice()) {
        (Type::Row(_), [start, _]) if !is_datetime(start) => {
            bail!(TypeMismatch, "OVERLAPS period start must be a datetime (actual {start})")
        }
        (Type::Row(_), [_, end]) if !is_datetime(end) && !is_interval(end) => {
            bail!(TypeMismatch, "OVERLAPS period end must be a datetime or interval (actual {end})")
        }
        (Type::Row(_), [_, _]) => Ok(()),
        _ => bail!(TypeMismatch, "OVERLAPS operand must be a row of two elements (actual {ty})"),
    }
}
