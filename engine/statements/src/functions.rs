//! Scalar, aggregate and window functions as one registry.

use std::sync::Arc;

use lakegate_plan::signature::{self, Signature};
use lakegate_plan::{Argument, Environment, Expr, FunctionKind, Functions, LambdaBody, Resolved};
use lakegate_types::{Result, Type, Value, bail};

pub(crate) struct Registry(pub(crate) Arc<Environment>);

/// Every overload, with its kind and whether it is deterministic.
pub(crate) fn all() -> impl Iterator<Item = (&'static Signature, FunctionKind, bool)> {
    let scalars = lakegate_functions::all().map(|one| (&one.signature, FunctionKind::Scalar, one.deterministic));
    scalars.chain(lakegate_aggregates::all().map(|one| (&one.signature, one.kind, true)))
}

impl Functions for Registry {
    fn kind(&self, name: &str) -> Option<FunctionKind> {
        let scalar = lakegate_functions::overloads(name).first().map(|_| FunctionKind::Scalar);
        scalar.or_else(|| lakegate_aggregates::overloads(name).first().map(|overload| overload.kind))
    }

    fn resolve(&self, name: &str, arguments: &[Argument], lambda_body: LambdaBody<'_>) -> Result<Resolved> {
        let scalars = lakegate_functions::overloads(name).iter().map(|overload| &overload.signature);
        let others = lakegate_aggregates::overloads(name).iter().map(|overload| &overload.signature);
        let signatures: Vec<_> = scalars.chain(others).collect();
        if signatures.is_empty() {
            bail!(FunctionNotFound, "Function '{name}' not registered");
        }
        Ok(signature::resolve(name, &signatures, arguments, lambda_body, self.0.dialect)?.1)
    }

    fn can_cast(&self, from: &Type, to: &Type) -> bool {
        lakegate_functions::can_cast(from, to)
    }

    fn is_deterministic(&self, name: &str) -> bool {
        lakegate_functions::overloads(name).iter().all(|overload| overload.deterministic)
    }

    fn evaluate(&self, expr: &Expr) -> Result<Value> {
        lakegate_functions::evaluate_constant(expr, &self.0)
    }
}
