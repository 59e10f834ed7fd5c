//! Turns steps into one expression, in which each step appears once.
//!
//! An assignment is a `Let` around the steps that follow it. Where paths meet again, after a branch or at the start
//! and the end of a loop, each path yields a *state*: a row of where control goes, and of the assigned variables.

use std::collections::HashMap;

use itertools::Itertools;
use lakegate_plan::{Column, ColumnId, Comparison, Expr, Op, names, with_stack};
use lakegate_types::{Result, Type};

use super::body::Body;
use super::step::{Compound, Effects, Step, Target, may_complete};
use super::{bind, depth, verify_depth};
use crate::analyzer::Analyzer;
use crate::expr::row;

/// What each variable holds at some point: a column, a literal, or a field of a state.
#[derive(Clone)]
struct Values(HashMap<ColumnId, Expr>);

impl Values {
    fn resolve(&self, mut expr: Expr) -> Expr {
        expr.substitute(&|id| self.0.get(&id).cloned());
        expr
    }

    fn read_from(&mut self, state: &Column, variables: &[Column]) {
        for (variable, position) in variables.iter().zip(1..) {
            self.0.insert(variable.id, Expr::new(Op::Field(position), vec![state.expr()], variable.ty.clone()));
        }
    }
}

/// What the expression for some steps yields.
#[derive(Clone, Copy)]
enum Outcome<'o> {
    Result(&'o Column),
    /// The target is that of reaching the end of the steps.
    State(&'o [Column], Target),
}

impl Analyzer<'_> {
    pub(super) fn lower_routine(&mut self, parameters: &[Column], body: Body) -> Result<Expr> {
        let parameters = parameters.iter().map(|parameter| (parameter.id, parameter.expr()));
        let values = Values(parameters.chain([(body.result.id, Expr::null(body.result.ty.clone()))]).collect());
        let expr = self.steps(body.steps, values, Outcome::Result(&body.result), 0)?;
        verify_depth(depth(&expr))?;
        Ok(expr)
    }

    /// `level` is how deep in the whole expression this one will be, at least.
    fn steps(&mut self, steps: Vec<Step>, mut values: Values, outcome: Outcome, level: usize) -> Result<Expr> {
        // Each arm copies the values, which costs far less for each than an expression does.
        self.routines.grow(values.0.len().div_ceil(16))?;
        let mut steps = steps.into_iter();
        let mut bindings = Vec::new();
        let last = loop {
            let level = level + bindings.len() + 1;
            verify_depth(level)?;
            match steps.next() {
                Some(Step::Set(variable, value)) => {
                    let mut value = values.resolve(value);
                    if !matches!(value.op, Op::Column(_) | Op::Literal(_)) {
                        let version = self.ids.like(&variable);
                        let computed = std::mem::replace(&mut value, version.expr());
                        bindings.push((version, computed));
                    }
                    values.0.insert(variable.id, value);
                }
                Some(Step::Jump(target)) => break self.exit(target.signal(), &values, outcome)?,
                Some(Step::Compound(step)) => {
                    break with_stack(|| self.compound(step, steps.collect(), values, outcome, level))?;
                }
                None => {
                    let end = if let Outcome::State(_, end) = outcome { end } else { Target::Return };
                    break self.exit(end.signal(), &values, outcome)?;
                }
            }
        };
        Ok(bindings.into_iter().rev().fold(last, |body, (variable, value)| {
            if body.as_column() == Some(variable.id) { value } else { bind(&variable, value, body) }
        }))
    }

    /// A branch or a loop, and the steps that follow it.
    fn compound(
        &mut self,
        mut step: Compound,
        mut rest: Vec<Step>,
        mut values: Values,
        outcome: Outcome,
        level: usize,
    ) -> Result<Expr> {
        if let Compound::Branch { conditions, arms } = &mut step {
            // Unless paths meet again, the one arm that goes on takes the following steps as its own.
            if let Ok(Some(open)) = arms.iter_mut().filter(|arm| may_complete(arm)).at_most_one() {
                open.append(&mut rest);
            }
            if rest.is_empty() {
                return self.arms(std::mem::take(conditions), std::mem::take(arms), &values, outcome, level);
            }
        }
        let mut effects = Effects::default();
        step.add_effects(&mut effects);
        let variables = effects.assigned.into_values().filter(|one| values.0.contains_key(&one.id)).collect_vec();
        let (value, next) = match step {
            Compound::Loop { number, body } => {
                let again = Target::Iterate(number);
                let inner = Outcome::State(&variables, again);
                let first = self.exit(again.signal(), &values, inner)?;
                let (state, ty) = (self.ids.column("state", first.ty.clone()), first.ty.clone());
                values.read_from(&state, &variables);
                let body = self.steps(body, values.clone(), inner, level + 2)?;
                let body = Expr::new(Op::Lambda(vec![state]), vec![body], ty.clone());
                (Expr::call(names::LOOP, vec![first, body], ty), Target::Leave(number))
            }
            Compound::Branch { conditions, arms } => {
                (self.arms(conditions, arms, &values, Outcome::State(&variables, Target::Next), level)?, Target::Next)
            }
        };
        let state = self.ids.column("state", value.ty.clone());
        values.read_from(&state, &variables);
        let signal = Expr::new(Op::Field(0), vec![state.expr()], Type::Bigint);
        let jump = (!effects.jumps.is_empty()).then(|| self.exit(signal.clone(), &values, outcome)).transpose()?;
        let mut after = self.steps(rest, values, outcome, level)?;
        if let Some(jump) = jump {
            after = Expr::if_else(signal.compare(Comparison::Equal, next.signal()), after, jump);
        }
        Ok(bind(&state, value, after))
    }

    fn arms(
        &mut self,
        conditions: Vec<Expr>,
        arms: Vec<Vec<Step>>,
        values: &Values,
        outcome: Outcome,
        level: usize,
    ) -> Result<Expr> {
        let results: Vec<_> =
            arms.into_iter().map(|arm| self.steps(arm, values.clone(), outcome, level)).try_collect()?;
        let ty = results.first().map_or(Type::Unknown, |result| result.ty.clone());
        let conditions = conditions.into_iter().map(|condition| values.resolve(condition));
        Ok(Expr::new(Op::Case, conditions.interleave(results).collect(), ty))
    }

    fn exit(&mut self, signal: Expr, values: &Values, outcome: Outcome) -> Result<Expr> {
        match outcome {
            // Outside all states, the only jump is `RETURN`.
            Outcome::Result(result) => Ok(values.resolve(result.expr())),
            Outcome::State(variables, _) => {
                self.routines.grow(variables.len())?;
                let fields = [signal].into_iter().chain(variables.iter().map(|one| values.resolve(one.expr())));
                Ok(row(fields.map(|field| (None, field))))
            }
        }
    }
}
