//! SQL routines, as `WITH FUNCTION` declares them. Each becomes an ordinary expression, which its calls copy.
//!
//! [`header`] checks a declaration, [`body`] reduces its statements to a few kinds of [`step::Step`], and [`lower`]
//! turns those into the expression.

mod body;
mod header;
mod lower;
mod step;

use std::collections::HashMap;
use std::rc::Rc;

use itertools::Itertools;
use lakegate_plan::signature::{self, Signature};
use lakegate_plan::{Argument, Column, Expr, FunctionKind, Op, names, with_stack};
use lakegate_syntax::ast::{ExprKind, FunctionCall, FunctionDefinition};
use lakegate_types::{ErrorCode, Result, Type, bail};

use crate::analyzer::Analyzer;
use crate::expr::{argument_order, verify_clauses};
use crate::scope::Scope;
use header::Header;

/// In the columns and expressions of all bodies and their copies. Routines that call each other multiply their size.
const MAX_SIZE: usize = 1_000_000;
/// In levels of a call's expression. A statement nests those that follow it, so this also limits a body's length.
const MAX_DEPTH: usize = 2_000;

#[derive(Default)]
pub(crate) struct Routines {
    /// Each name's overloads.
    by_name: HashMap<String, Vec<Rc<Routine>>>,
    size: usize,
    /// Finding that takes a while, so analysis does it at most once.
    met_endless_loop: bool,
}

struct Routine {
    header: Rc<Header>,
    /// Reads only the header's parameters. `None` while it is being analysed.
    body: Option<Expr>,
}

impl Routines {
    /// The name, if this may be the call of a routine.
    pub(crate) fn called_by(&self, call: &FunctionCall) -> Option<String> {
        let [name] = call.name.parts.as_slice() else { return None };
        let has_lambda = call.arguments.iter().any(|argument| matches!(argument.value.kind, ExprKind::Lambda { .. }));
        Some(name.normalized()).filter(|name| !has_lambda && self.by_name.contains_key(name))
    }

    fn grow(&mut self, size: usize) -> Result<()> {
        self.size += size;
        if self.size > MAX_SIZE {
            bail!(QueryHasTooManyStages, "The calls of inline functions expand to more than {MAX_SIZE} expressions")
        }
        Ok(())
    }
}

impl<'a> Analyzer<'a> {
    pub(crate) fn define_routine(&mut self, definition: &'a FunctionDefinition) -> Result<()> {
        let (header, statement) = self.routine_header(definition)?;
        let header = Rc::new(header);
        // It is known to its own body, so that a recursive call is refused and does not reach another overload.
        let overloads = self.routines.by_name.entry(header.name.clone()).or_default();
        overloads.push(Rc::new(Routine { header: header.clone(), body: None }));

        let body = self.routine_body(&header, statement)?;
        match (header.deterministic, body.deterministic) {
            (true, false) => bail!(InvalidArguments, "Non-deterministic function declared DETERMINISTIC"),
            (false, true) => bail!(InvalidArguments, "Deterministic function declared NOT DETERMINISTIC"),
            _ => {}
        }
        let body = Some(self.lower_routine(&header.parameters, body)?);
        if let Some(slot) = self.routines.by_name.get_mut(&header.name).and_then(|overloads| overloads.last_mut()) {
            *slot = Rc::new(Routine { header, body });
        }
        Ok(())
    }

    /// Routines come first; a built-in scalar function of the same name takes the calls that none of them fits.
    pub(crate) fn routine_call(&mut self, name: &str, call: &'a FunctionCall, scope: &Scope<'a>) -> Result<Expr> {
        verify_clauses(call, name, FunctionKind::Scalar)?;
        let overloads = self.routines.by_name.get(name).cloned().unwrap_or_default();
        let parameters = overloads.iter().map(|routine| routine.header.parameters.as_slice()).collect_vec();
        let arguments = self.exprs(argument_order(&call.arguments, &parameters, name)?, scope)?;

        let signatures: Vec<&Signature> = overloads.iter().map(|routine| &routine.header.signature).collect();
        let types = arguments.iter().map(|argument| Argument::Value(argument.ty.clone())).collect_vec();
        let chosen = match signature::resolve(name, &signatures, &types, &mut |_, _| Ok(Type::Unknown), self.dialect())
        {
            Ok((position, resolved)) => overloads.get(position).zip(Some(resolved.arguments)),
            Err(error) if error.code() != ErrorCode::FunctionNotFound => return Err(error),
            Err(error) if self.context.functions.kind(name) != Some(FunctionKind::Scalar) => return Err(error),
            Err(_) => None,
        };
        let Some((routine, types)) = chosen else { return self.call(name, arguments) };
        let signature = &routine.header.signature;
        if parameters.iter().filter(|overload| overload.iter().map(|column| &column.ty).eq(&types)).count() > 1 {
            bail!(AmbiguousFunctionCall, "Could not choose a best candidate: {signature} is declared more than once")
        }
        let Some(body) = &routine.body else {
            bail!(NotSupported, "Recursive language functions are not supported: {signature}")
        };
        self.expand_routine(&routine.header, body, arguments)
    }

    fn expand_routine(&mut self, header: &Header, body: &Expr, arguments: Vec<Expr>) -> Result<Expr> {
        let before = self.size();
        let ty = body.ty.clone();
        let closed = Expr::new(Op::Lambda(header.parameters.clone()), vec![body.clone()], ty.clone());
        let Expr { op: Op::Lambda(parameters), mut args, .. } = self.copy_expr(&closed) else {
            bail!(GenericInternalError, "The copy of a lambda is no lambda")
        };
        self.routines.grow(self.size() - before)?;

        let mut call = args.pop().unwrap_or_else(|| Expr::null(ty.clone()));
        for (parameter, argument) in parameters.iter().zip(arguments).rev() {
            if !header.called_on_null_input {
                call = Expr::if_else(parameter.expr().null_test(), Expr::null(ty.clone()), call);
            }
            call = bind(parameter, argument.cast(&parameter.ty), call);
        }
        verify_depth(depth(&call))?;
        Ok(self.folded(call))
    }

    /// The optimizer folds no loop, since it would also run those that the body's conditions keep from running.
    fn folded(&mut self, call: Expr) -> Expr {
        let is_constant_loop =
            call.any(&mut |part| part.is_call(names::LOOP)) && self.is_repeatable(&call) && call.columns().is_empty();
        match (is_constant_loop && !self.routines.met_endless_loop).then(|| self.context.functions.evaluate(&call)) {
            Some(Ok(value)) => Expr::literal(value, call.ty),
            // The rows that reach the call fail without running it again.
            Some(Err(error)) if error.code() == ErrorCode::ExceededTimeLimit => {
                self.routines.met_endless_loop = true;
                Expr::fail(error.code(), error.message(), call.ty)
            }
            _ => call,
        }
    }
}

fn bind(variable: &Column, value: Expr, body: Expr) -> Expr {
    let ty = body.ty.clone();
    Expr::new(Op::Let(variable.id), vec![value, body], ty)
}

fn depth(expr: &Expr) -> usize {
    1 + expr.args.iter().map(|arg| with_stack(|| depth(arg))).max().unwrap_or(0)
}

fn verify_depth(depth: usize) -> Result<()> {
    if depth > MAX_DEPTH {
        bail!(QueryHasTooManyStages, "An inline function runs more than {MAX_DEPTH} statements and calls in sequence")
    }
    Ok(())
}
