//! Every aggregate and window function, by name.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use lakegate_plan::signature::{self, Signature};
use lakegate_plan::{AggregateCall, Environment, Expr, FunctionKind, Op};
use lakegate_types::{Result, Type, bail};

use crate::mechanism::{self, Shared};
use crate::window::WindowFunction;
use crate::{functions, window};

#[derive(Debug)]
pub struct Overload {
    pub signature: Signature,
    pub kind: FunctionKind,
    pub(crate) implementation: Implementation,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Implementation {
    Aggregate(Build),
    Window(WindowFunction),
}

/// Fits an aggregate to one call's types.
pub(crate) type Build = fn(&Call<'_>) -> Result<Shared>;

pub(crate) struct Call<'a> {
    pub(crate) name: &'a str,
    /// The types of the arguments other than lambdas.
    pub(crate) inputs: Vec<Type>,
    pub(crate) lambdas: Vec<&'a Expr>,
    pub(crate) result: &'a Type,
    pub(crate) environment: &'a Arc<Environment>,
}

#[derive(Default)]
pub(crate) struct Declarations(pub(crate) Vec<(String, Implementation)>);

impl Declarations {
    pub(crate) fn all() -> Self {
        let mut declarations = Self::default();
        functions::declare(&mut declarations);
        window::declare(&mut declarations);
        declarations
    }

    pub(crate) fn aggregate(&mut self, signature: impl Into<String>, build: Build) {
        self.0.push((signature.into(), Implementation::Aggregate(build)));
    }

    pub(crate) fn window(&mut self, signature: impl Into<String>, function: WindowFunction) {
        self.0.push((signature.into(), Implementation::Window(function)));
    }
}

static OVERLOADS: LazyLock<BTreeMap<String, Vec<Overload>>> = LazyLock::new(|| {
    let mut by_name: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (text, implementation) in Declarations::all().0 {
        // A unit test checks that each one parses.
        let Ok(signature) = Signature::parse(&text) else { continue };
        let kind = match implementation {
            Implementation::Aggregate(_) => FunctionKind::Aggregate,
            Implementation::Window(_) => FunctionKind::Window,
        };
        by_name.entry(signature.name().to_owned()).or_default().push(Overload { signature, kind, implementation });
    }
    by_name
});

/// Empty if the name is unknown.
pub fn overloads(name: &str) -> &'static [Overload] {
    OVERLOADS.get(name).map_or(&[], Vec::as_slice)
}

pub fn all() -> impl Iterator<Item = &'static Overload> {
    OVERLOADS.values().flatten()
}

pub(crate) fn implementation(call: &AggregateCall, environment: &Environment) -> Result<Implementation> {
    let overloads = overloads(&call.name);
    let signatures: Vec<_> = overloads.iter().map(|overload| &overload.signature).collect();
    Ok(overloads[signature::find(&call.name, &signatures, &call.args, environment.dialect)?].implementation)
}

/// What the call reads from each row: its arguments other than lambdas (`true` if it has none), then its sort keys.
pub fn input_expressions(call: &AggregateCall) -> Vec<Expr> {
    let mut inputs: Vec<_> = call.args.iter().filter(|arg| !is_lambda(arg)).cloned().collect();
    if inputs.is_empty() {
        inputs.push(Expr::boolean(true));
    }
    inputs.extend(call.order_by.iter().map(|key| key.expr.clone()));
    inputs
}

fn is_lambda(arg: &Expr) -> bool {
    matches!(arg.op, Op::Lambda(_))
}

/// The call's aggregate, with its `DISTINCT` and `ORDER BY`, over the columns of [`input_expressions`].
pub fn aggregate(call: &AggregateCall, result: &Type, environment: &Arc<Environment>) -> Result<Shared> {
    let Implementation::Aggregate(build) = implementation(call, environment)? else {
        bail!(FunctionNotAggregate, "{} is not an aggregate function", call.name);
    };
    let types: Vec<_> = input_expressions(call).into_iter().map(|input| input.ty).collect();
    let arity = types.len() - call.order_by.len();
    let lambdas = call.args.iter().filter(|arg| is_lambda(arg)).collect();
    let inputs = types[..arity].to_vec();
    let mut aggregate = build(&Call { name: &call.name, inputs, lambdas, result, environment })?;
    if !call.order_by.is_empty() {
        aggregate = mechanism::ordered(aggregate, &types, &call.order_by);
    }
    if call.distinct {
        aggregate = mechanism::distinct(aggregate, &types, arity);
    }
    Ok(aggregate)
}
