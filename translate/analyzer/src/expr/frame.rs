//! Window frames.

use lakegate_plan::{Comparison, Expr, Frame, FrameBound, FrameUnits, SortKey, names};
use lakegate_syntax::ast::{self, FrameBound as Written};
use lakegate_types::{ErrorCode, Result, Type, Value, bail};

use super::literal::stored_integer;
use super::reuse::Bindings;
use crate::analyzer::Analyzer;
use crate::data_type::{is_datetime, is_interval};
use crate::scope::Scope;

impl<'a> Analyzer<'a> {
    pub(super) fn frame(
        &mut self,
        frame: &'a ast::WindowFrame,
        order_by: &[SortKey],
        scope: &Scope<'a>,
    ) -> Result<Frame> {
        let end = frame.end.as_ref().unwrap_or(&Written::CurrentRow);
        if let Some(fault) = misorder(&frame.start, end) {
            fail!(frame.location, InvalidWindowFrame, "Window frame {fault}")
        }
        let units = match frame.units {
            ast::FrameUnits::Rows => FrameUnits::Rows,
            ast::FrameUnits::Range => FrameUnits::Range,
            ast::FrameUnits::Groups => FrameUnits::Groups,
        };
        let start = self.bound(&frame.start, frame.units, order_by, scope)?;
        Ok(Frame { units, start, end: self.bound(end, frame.units, order_by, scope)? })
    }

    fn bound(
        &mut self,
        bound: &'a Written,
        units: ast::FrameUnits,
        order_by: &[SortKey],
        scope: &Scope<'a>,
    ) -> Result<FrameBound> {
        let (written, preceding) = match bound {
            Written::UnboundedPreceding | Written::UnboundedFollowing => return Ok(FrameBound::Unbounded),
            Written::CurrentRow => return Ok(FrameBound::CurrentRow),
            Written::Preceding(offset) => (offset, true),
            Written::Following(offset) => (offset, false),
        };
        if order_by.is_empty() && units != ast::FrameUnits::Rows {
            bail!(MissingOrderBy, "Window frame of type {units} PRECEDING or FOLLOWING requires ORDER BY")
        }
        let offset = self.expr(written, scope)?;
        let bound = match (units, order_by) {
            (ast::FrameUnits::Range, [key]) => self.range_bound(key, offset, preceding),
            (ast::FrameUnits::Range, _) => bail!(
                InvalidOrderBy,
                "Window frame of type RANGE PRECEDING or FOLLOWING requires single sort item in ORDER BY (actual: {})",
                order_by.len()
            ),
            _ => self.count(offset, units).map(if preceding { FrameBound::Preceding } else { FrameBound::Following }),
        };
        bound.map_err(|error| error.at(written.location))
    }

    /// A number of rows or groups.
    fn count(&self, offset: Expr, units: ast::FrameUnits) -> Result<Expr> {
        match offset.ty {
            // No partition is as long as the greatest bigint, so a greater count means the same.
            Type::Decimal { precision, scale: 0 } if precision > Type::MAX_SHORT_DECIMAL_PRECISION => {
                Ok(self.call("least", vec![offset, Expr::bigint(i64::MAX)])?.cast(&Type::Bigint))
            }
            _ if matches!(offset.ty.as_decimal(), Some((_, 0))) => Ok(offset.cast(&Type::Bigint)),
            ty => bail!(
                TypeMismatch,
                "Window frame {units} value type must be exact numeric type with scale 0 (actual {ty})"
            ),
        }
    }

    fn range_bound(&mut self, key: &SortKey, offset: Expr, preceding: bool) -> Result<FrameBound> {
        let (key_type, offset_type) = (&key.expr.ty, offset.ty.clone());
        let mismatch =
            || format!("Window frame RANGE value type ({offset_type}) not compatible with sort item type ({key_type})");
        let compatible = match key_type {
            _ if is_datetime(key_type) || is_interval(key_type) => is_interval(&offset_type),
            _ if key_type.is_numeric() => offset_type.is_numeric(),
            _ => bail!(
                TypeMismatch,
                "Window frame of type RANGE PRECEDING or FOLLOWING requires that sort item type be numeric, datetime \
                 or interval (actual: {key_type})"
            ),
        };
        if !compatible {
            bail!(TypeMismatch, "{}", mismatch())
        }

        let mut bindings = Bindings::default();
        let offset = self.bind(offset, &mut bindings);
        let is_valid = offset.clone().compare(Comparison::GreaterOrEqual, zero(offset_type.clone()));
        let operator = if preceding == key.descending { names::ADD } else { names::SUBTRACT };
        const KEY: &str = "The sort key of a RANGE frame with an offset";
        let operands = vec![self.repeat(&key.expr, KEY)?, offset];
        let edge = self.operator(operator, operands, &mismatch)?;
        let message = "Window frame offset value must not be negative or null";
        let refusal = Expr::fail(ErrorCode::InvalidWindowFrame, message, edge.ty.clone());
        Ok(FrameBound::Reaching {
            key: Box::new(self.repeat(&key.expr, KEY)?.cast(&edge.ty)),
            edge: Box::new(bindings.around(Expr::if_else(is_valid, edge, refusal))),
        })
    }
}

fn misorder(start: &Written, end: &Written) -> Option<&'static str> {
    Some(match (start, end) {
        (Written::UnboundedFollowing, _) => "start cannot be UNBOUNDED FOLLOWING",
        (_, Written::UnboundedPreceding) => "end cannot be UNBOUNDED PRECEDING",
        (Written::CurrentRow, Written::Preceding(_)) => "starting from CURRENT ROW cannot end with PRECEDING",
        (Written::Following(_), Written::Preceding(_)) => "starting from FOLLOWING cannot end with PRECEDING",
        (Written::Following(_), Written::CurrentRow) => "starting from FOLLOWING cannot end with CURRENT ROW",
        _ => return None,
    })
}

fn zero(ty: Type) -> Expr {
    if ty.is_float() { Expr::literal(Value::Float(0.0), ty) } else { stored_integer(0, ty) }
}
