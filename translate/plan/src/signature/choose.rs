//! Chooses the overload that a call means.

use std::collections::BTreeMap;

use itertools::Itertools;
use lakegate_types::{Dialect, Error, Result, Type, bail, error};

use super::Signature;
use super::bind::{Binding, stored_alike, value_type};
use super::pattern::Pattern;
use crate::{Argument, Expr, LambdaBody, Op, Resolved};

/// An overload that fits, with its position.
type Candidate<'a> = (usize, Binding<'a>);

/// Picks among one name's overloads as Trino does, and gives the position of the one chosen: an exact fit without
/// type variables, else an exact fit with them, else the most specific one that coercion reaches.
pub fn resolve(
    name: &str,
    overloads: &[&Signature],
    arguments: &[Argument],
    lambda_body: LambdaBody<'_>,
    dialect: Dialect,
) -> Result<(usize, Resolved)> {
    // Without this memory of the last answers, nested lambdas would be analysed an exponential number of times.
    let mut last: BTreeMap<usize, (Vec<Type>, Type)> = BTreeMap::new();
    let mut remembered = |position: usize, parameters: &[Type]| match last.get(&position) {
        Some((known, body)) if known == parameters => Ok(body.clone()),
        _ => {
            let body = lambda_body(position, parameters)?;
            last.insert(position, (parameters.to_vec(), body.clone()));
            Ok(body)
        }
    };
    let (position, binding) = choose(name, overloads, arguments, &mut remembered, dialect)?;
    for (position, parameters) in binding.lambdas() {
        remembered(position, &parameters)?;
    }
    Ok((position, Resolved { result: binding.result()?, arguments: binding.arguments }))
}

/// The overload for the arguments of an already analysed call (lambdas included).
pub fn find(name: &str, overloads: &[&Signature], args: &[Expr], dialect: Dialect) -> Result<usize> {
    let argument = |arg: &Expr| match &arg.op {
        Op::Lambda(parameters) => Argument::Lambda(parameters.len()),
        _ => Argument::Value(arg.ty.clone()),
    };
    let arguments: Vec<_> = args.iter().map(argument).collect();
    let (position, binding) = choose(name, overloads, &arguments, &mut |at, _| Ok(args[at].ty.clone()), dialect)?;
    if !args.iter().zip(&binding.arguments).all(|(arg, target)| stored_alike(&arg.ty, target)) {
        let types = args.iter().map(|arg| &arg.ty).format(", ");
        bail!(GenericInternalError, "The arguments ({types}) were not coerced for {}", binding.signature());
    }
    Ok(position)
}

fn choose<'a>(
    name: &str,
    overloads: &[&'a Signature],
    arguments: &[Argument],
    lambda_body: LambdaBody<'_>,
    dialect: Dialect,
) -> Result<Candidate<'a>> {
    for generic in [false, true] {
        for (position, signature) in overloads.iter().enumerate() {
            if is_generic(signature) == generic
                && let Some(binding) = Binding::new(signature, arguments, lambda_body, false, dialect)?
            {
                return Ok((position, binding));
            }
        }
    }
    let mut candidates = Vec::new();
    for (position, signature) in overloads.iter().enumerate() {
        candidates.extend(Binding::new(signature, arguments, lambda_body, true, dialect)?.map(|fit| (position, fit)));
    }
    if candidates.is_empty() {
        return Err(not_found(name, overloads, arguments));
    }
    let best = most_specific(&candidates, arguments, dialect);
    match break_tie(best, &candidates, arguments)[..] {
        [only] => Ok(candidates.swap_remove(only)),
        ref tied => {
            let tied = tied.iter().map(|index| candidates[*index].1.signature()).format("\n\t * ");
            bail!(
                AmbiguousFunctionCall,
                "Could not choose a best candidate operator. Explicit type casts must be added.\nCandidates are:\n\t * {tied}"
            )
        }
    }
}

fn is_generic(signature: &Signature) -> bool {
    !signature.type_variables.is_empty() || signature.parameters.iter().any(|part| matches!(part, Pattern::Any(_)))
}

/// The candidates that no other is more specific than. One is more specific than another if the other would take
/// its coerced arguments.
fn most_specific(candidates: &[Candidate<'_>], arguments: &[Argument], dialect: Dialect) -> Vec<usize> {
    let narrower = |left: usize, right: usize| {
        let types = &candidates[left].1.arguments;
        let coerced = arguments.iter().zip(types).map(|(argument, ty)| match argument {
            Argument::Value(_) => Argument::Value(ty.clone()),
            lambda => lambda.clone(),
        });
        let signature = candidates[right].1.signature();
        let fit = Binding::new(signature, &coerced.collect_vec(), &mut |at, _| Ok(types[at].clone()), true, dialect);
        matches!(fit, Ok(Some(_)))
    };
    let mut best: Vec<usize> = Vec::new();
    for current in 0..candidates.len() {
        if !best.iter().any(|known| narrower(*known, current)) {
            best.retain(|known| !narrower(current, *known));
            best.push(current);
        }
    }
    best
}

/// Trino's two rules for a tie that a bare `NULL` causes.
fn break_tie(mut best: Vec<usize>, candidates: &[Candidate<'_>], arguments: &[Argument]) -> Vec<usize> {
    if best.len() == 1 {
        return best;
    }
    let types: Option<Vec<_>> = arguments.iter().map(value_type).collect();
    let Some(types) = types.filter(|types| types.contains(&&Type::Unknown)) else { return best };
    let casts_only_nulls = |(_, binding): &Candidate<'_>| {
        types.iter().zip(&binding.arguments).all(|(actual, target)| **actual == Type::Unknown || *actual == target)
    };
    let closest = candidates.iter().positions(casts_only_nulls).collect_vec();
    if !closest.is_empty() {
        best = closest;
    }
    // Each of them would give a NULL of one type.
    if best.iter().map(|index| candidates[*index].1.result().ok()).all_equal() {
        best.truncate(1);
    }
    best
}

fn not_found(name: &str, overloads: &[&Signature], arguments: &[Argument]) -> Error {
    if overloads.is_empty() {
        return error!(FunctionNotFound, "Function '{name}' not registered");
    }
    let same_arity = overloads.iter().filter(|signature| signature.takes(arguments.len()));
    let lambdas = same_arity.flat_map(|signature| signature.expanded_parameters().zip(arguments));
    let mut counts = lambdas.filter_map(|pair| match pair {
        (Pattern::Lambda(expected, _), Argument::Lambda(given)) => Some((expected.len(), *given)),
        _ => None,
    });
    if let Some((expected, given)) = counts.find(|(expected, given)| expected != given) {
        return error!(InvalidParameterUsage, "Expected a lambda that takes {expected} argument(s) but got {given}");
    }
    let given = arguments.iter().map(|argument| value_type(argument).map_or("<function>".to_owned(), Type::to_string));
    let expected = overloads.iter().map(ToString::to_string).sorted().dedup().format(", ");
    error!(FunctionNotFound, "Unexpected parameters ({}) for function {name}. Expected: {expected}", given.format(", "))
}
