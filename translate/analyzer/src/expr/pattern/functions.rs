//! The calls that read a match: navigation, `CLASSIFIER`, `MATCH_NUMBER` and aggregates.

use std::mem::take;

use lakegate_plan::{Expr, Formula, MatchedRows, Reading};
use lakegate_syntax::ast::{self, ExprKind, FunctionCall, Ident, Literal, ProcessingMode};
use lakegate_types::{Result, Type, bail};

use super::MAX_COUNT;
use crate::analyzer::Analyzer;
use crate::expr::CallKind;
use crate::expr::function::builtin_name;
use crate::scope::{Resolution, Scope};

#[derive(Clone, Copy, PartialEq)]
enum Function {
    First,
    Last,
    Prev,
    Next,
    Classifier,
    MatchNumber,
}

impl Function {
    fn of(expr: &ast::Expr) -> Option<Self> {
        let ExprKind::Function(call) = &expr.kind else { return None };
        let [name @ Ident { quoted: false, .. }] = call.name.parts.as_slice() else { return None };
        Some(match name.normalized().as_str() {
            "first" => Self::First,
            "last" => Self::Last,
            "prev" => Self::Prev,
            "next" => Self::Next,
            "classifier" => Self::Classifier,
            "match_number" => Self::MatchNumber,
            _ => return None,
        })
    }

    fn is_logical(self) -> bool {
        matches!(self, Self::First | Self::Last)
    }

    fn navigates(self) -> bool {
        !matches!(self, Self::Classifier | Self::MatchNumber)
    }
}

impl<'a> Analyzer<'a> {
    pub(super) fn reads_match(&self, expr: &ast::Expr) -> bool {
        Function::of(expr).is_some() || self.call_kind(expr) == Some(CallKind::Aggregate)
    }

    /// The call's meaning, unless it is that of a scalar function.
    pub(super) fn pattern_call(
        &mut self,
        expr: &'a ast::Expr,
        call: &'a FunctionCall,
        scope: &Scope<'a>,
    ) -> Result<Option<Expr>> {
        let name = builtin_name(&call.name).unwrap_or_default();
        if call.star_label.is_some() && name != "count" {
            bail!(
                InvalidFunctionArgument,
                "label.* syntax is only supported as the only argument of row pattern count function"
            )
        }
        if call.arguments.iter().any(|argument| matches!(argument.value.kind, ExprKind::Lambda { .. })) {
            bail!(NotSupported, "Lambda expression in pattern recognition context is not yet supported")
        }
        if let [receiver, _] = call.name.parts.as_slice()
            && let Resolution::Field(_) = scope.resolve(&[receiver.normalized()])?
        {
            bail!(NotSupported, "In pattern recognition context, put a method's column in parentheses")
        }
        let function = Function::of(expr);
        if function.is_none() && self.call_kind(expr) != Some(CallKind::Aggregate) {
            return Ok(None);
        }
        verify_clauses(call, &name, function)?;
        match function {
            None => self.pattern_aggregate(call, &name, scope),
            Some(Function::MatchNumber) => self.match_number(call),
            Some(Function::Classifier) => self.classifier(call),
            Some(function) => self.navigation(function, call, &name, scope),
        }
        .map(Some)
    }

    fn match_number(&mut self, call: &FunctionCall) -> Result<Expr> {
        if self.open_formula()?.in_window {
            bail!(InvalidPatternRecognitionFunction, "MATCH_NUMBER function is not supported in window")
        }
        if !call.arguments.is_empty() {
            bail!(InvalidFunctionArgument, "MATCH_NUMBER pattern recognition function takes no arguments")
        }
        self.reading("match_number", Reading::MatchNumber, Type::Bigint)
    }

    fn classifier(&mut self, call: &FunctionCall) -> Result<Expr> {
        let label = match call.arguments.as_slice() {
            [] => None,
            [ast::Argument { value, .. }] => match &value.kind {
                ExprKind::Identifier(label) => Some(label),
                _ => fail!(
                    value.location,
                    TypeMismatch,
                    "CLASSIFIER function argument should be primary pattern variable or subset name. Actual: {value}"
                ),
            },
            _ => bail!(
                InvalidFunctionArgument,
                "CLASSIFIER pattern recognition function takes no arguments or 1 argument"
            ),
        };
        self.verify_label(label)?;
        let navigation = self.open_formula()?.mention(label);
        self.reading("classifier", Reading::Classifier(navigation), Type::VARCHAR)
    }

    fn verify_label(&mut self, label: Option<&Ident>) -> Result<()> {
        match label {
            Some(label) if self.open_formula()?.labels.get(label).is_none() => fail!(
                label.location,
                InvalidFunctionArgument,
                "{} is not a primary pattern variable or subset name",
                label.value
            ),
            _ => Ok(()),
        }
    }

    /// Navigation applies to each column in the argument, and not to the argument's result.
    fn navigation(
        &mut self,
        function: Function,
        call: &'a FunctionCall,
        name: &str,
        scope: &Scope<'a>,
    ) -> Result<Expr> {
        let (value, offset) = match call.arguments.as_slice() {
            [value] => (&value.value, None),
            [value, offset] => (&value.value, Some(navigation_offset(&offset.value, name)?)),
            _ => bail!(InvalidFunctionArgument, "{name} pattern recognition function requires 1 or 2 arguments"),
        };
        self.verify_inside(value, name, !function.is_logical())?;
        let open = self.open_formula()?;
        let (enclosing, mut mentioned) = (open.navigation.clone(), take(&mut open.mentioned));
        match function {
            Function::Prev => open.navigation.shift = -(offset.unwrap_or(1) as isize),
            Function::Next => open.navigation.shift = offset.unwrap_or(1) as isize,
            _ => {
                open.navigation.among.running = call.processing_mode != Some(ProcessingMode::Final);
                (open.navigation.from_last, open.navigation.skip) = (function == Function::Last, offset.unwrap_or(0));
            }
        }
        let value = self.expr(value, scope)?;
        let open = self.open_formula()?;
        if open.mentioned.is_empty() {
            bail!(
                InvalidArguments,
                "Pattern navigation function '{name}' must contain at least one column reference or CLASSIFIER()"
            )
        }
        self.only_label(name)?;
        let open = self.open_formula()?;
        open.navigation = enclosing;
        open.mentioned.append(&mut mentioned);
        Ok(value)
    }

    fn pattern_aggregate(&mut self, call: &'a FunctionCall, name: &str, scope: &Scope<'a>) -> Result<Expr> {
        self.verify_label(call.star_label.as_ref())?;
        let open = self.open_formula()?;
        open.mentioned = call.star_label.iter().map(|label| Some(label.canonical())).collect();
        open.in_aggregate = true;
        let enclosing = take(&mut open.readings);
        let (mut bodies, mut readings) = (Vec::new(), Vec::new());
        for argument in &call.arguments {
            self.verify_inside(&argument.value, name, false)?;
            bodies.push(self.expr(&argument.value, scope)?);
            readings.push(take(&mut self.open_formula()?.readings));
        }
        let (bodies, ty) = self.resolve(name, bodies)?;
        let label = self.only_label(name)?;
        let open = self.open_formula()?;
        (open.readings, open.in_aggregate) = (enclosing, false);
        let variables = label.and_then(|label| open.labels.by_name.get(&label)).unwrap_or(&open.labels.all).clone();
        let rows = MatchedRows { variables, running: call.processing_mode != Some(ProcessingMode::Final) };
        let arguments: Vec<_> = readings.into_iter().zip(bodies).map(|(read, body)| Formula::new(read, body)).collect();
        let reading = if arguments.is_empty() {
            Reading::Count(rows)
        } else {
            Reading::Aggregate { rows, name: name.into(), arguments }
        };
        self.reading(name, reading, ty)
    }

    /// The label that all columns and classifiers in a call share.
    fn only_label(&mut self, name: &str) -> Result<Option<String>> {
        let mentioned = &self.open_formula()?.mentioned;
        if mentioned.len() > 1 {
            bail!(InvalidArguments, "All labels and classifiers inside the call to '{name}' must match")
        }
        Ok(mentioned.first().cloned().flatten())
    }

    /// Refuses aggregates and navigation in an argument, which may itself be `FIRST` or `LAST` if `may_navigate`.
    fn verify_inside(&self, argument: &ast::Expr, name: &str, may_navigate: bool) -> Result<()> {
        if let Some(nested) = self.calls_in(CallKind::Aggregate, [argument]).first() {
            fail!(nested.location, NestedAggregation, "Cannot nest aggregate function {nested} inside {name} function")
        }
        let is_allowed =
            |part, function: Function| may_navigate && function.is_logical() && std::ptr::eq(part, argument);
        let mut parts = argument.descendants();
        match parts.find(|part| Function::of(part).is_some_and(|inner| inner.navigates() && !is_allowed(*part, inner)))
        {
            Some(nested) => fail!(
                nested.location,
                InvalidNavigationNesting,
                "Cannot nest {nested} inside {name} function: only FIRST or LAST can stand directly inside PREV or NEXT"
            ),
            None => Ok(()),
        }
    }
}

fn navigation_offset(offset: &ast::Expr, name: &str) -> Result<usize> {
    let ExprKind::Literal(Literal::Integer { value, .. }) = offset.kind else {
        bail!(
            InvalidFunctionArgument,
            "{name} pattern recognition navigation function requires a number as the second argument"
        )
    };
    match u64::try_from(value) {
        Ok(offset @ ..=MAX_COUNT) => Ok(offset as usize),
        _ => bail!(
            NumericValueOutOfRange,
            "The second argument of {name} pattern recognition navigation function must be from 0 to {MAX_COUNT} \
             (actual: {value})"
        ),
    }
}

/// `function` is `None` for an aggregate.
fn verify_clauses(call: &FunctionCall, name: &str, function: Option<Function>) -> Result<()> {
    let clauses =
        [("FILTER", call.filter.is_some()), ("ORDER BY", !call.order_by.is_empty()), ("DISTINCT", call.distinct)];
    match (clauses.iter().find(|(_, is_present)| *is_present), function) {
        (Some((clause, _)), Some(_)) => {
            bail!(InvalidPatternRecognitionFunction, "Cannot use {clause} with {name} pattern recognition function")
        }
        (Some((clause, _)), None) => {
            bail!(NotSupported, "Cannot use {clause} with {name} aggregate function in pattern recognition context")
        }
        (None, Some(function)) if let Some(mode) = call.processing_mode.filter(|_| !function.is_logical()) => {
            bail!(InvalidProcessingMode, "{mode} semantics is not supported with {name} pattern recognition function")
        }
        _ if call.null_treatment.is_some() => {
            bail!(NullTreatmentNotAllowed, "Cannot specify null treatment clause for {name} function")
        }
        _ if call.arguments.iter().any(|argument| argument.name.is_some()) => {
            bail!(
                InvalidFunctionArgument,
                "Named arguments are not supported for {name} in pattern recognition context"
            )
        }
        _ => Ok(()),
    }
}
