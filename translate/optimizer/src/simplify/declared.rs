//! Tests the source's own value in place of an external table's declared one, so that the source can filter.

use lakegate_plan::{Expr, Op, names};
use lakegate_types::Type;

use crate::Optimizer;

impl Optimizer<'_> {
    /// Other arguments with the same outcome, if this tests a [`names::DECLARED`] against constants.
    pub(super) fn source_arguments(&self, test: &Expr) -> Option<Vec<Expr>> {
        let (declared, others) = test.args.split_first()?;
        let source = declared.args.first().filter(|_| declared.is_call(names::DECLARED))?;
        // Padding changes how text compares.
        let is_padded = |ty: &Type| matches!(ty, Type::Char(_));
        let compares_alike =
            source.ty == declared.ty || !(is_padded(&source.ty) || is_padded(&declared.ty) || source.ty.is_nested());
        let as_source = |bound: &Expr| {
            self.narrow(bound, &source.ty).and_then(|(bound, rounding)| rounding.is_eq().then_some(bound))
        };
        let others = match &test.op {
            Op::IsNull => Vec::new(),
            Op::Compare(_) | Op::In if compares_alike => others.iter().map(as_source).collect::<Option<_>>()?,
            _ if test.is_call(names::ESQUERY) || (test.is_call(names::LIKE) && compares_alike) => others.to_vec(),
            _ => return None,
        };
        Some([source.clone()].into_iter().chain(others).collect())
    }
}
