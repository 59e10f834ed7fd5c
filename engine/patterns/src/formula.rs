//! Evaluates conditions and measures, from many viewpoints at once.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, StringViewArray, UInt64Array, new_empty_array};
use lakegate_aggregates::{FrameAggregate, spread};
use lakegate_functions::Evaluator;
use lakegate_plan::{self as plan, AggregateCall, Column, Environment, Expr, MatchedRows};
use lakegate_types::{Result, Type};

use crate::labelling::{Labelling, Navigation, Selection, Viewpoint};

pub(crate) struct Formula {
    pub(crate) readings: Vec<Reading>,
    pub(crate) evaluator: Evaluator,
    ty: Type,
}

pub(crate) enum Reading {
    Value { navigation: Navigation, source: usize },
    Classifier(Navigation),
    MatchNumber,
    Count(Selection),
    Aggregate(Aggregate),
}

pub(crate) struct Aggregate {
    pub(crate) rows: Selection,
    pub(crate) function: FrameAggregate,
    pub(crate) arguments: Vec<Formula>,
    /// Whether the result grows with the rows, as an array does.
    pub(crate) is_collection: bool,
}

/// What formulas read, apart from matches.
pub(crate) struct Input<'a> {
    pub(crate) sources: Vec<ArrayRef>,
    pub(crate) names: &'a [Arc<str>],
}

/// Numbers the input expressions and the sets of variables that formulas share.
pub(crate) struct Preparation<'a> {
    environment: &'a Arc<Environment>,
    pub(crate) sources: Vec<Expr>,
    pub(crate) sets: Vec<Arc<[usize]>>,
}

impl<'a> Preparation<'a> {
    pub(crate) fn new(environment: &'a Arc<Environment>) -> Self {
        Self { environment, sources: Vec::new(), sets: Vec::new() }
    }

    pub(crate) fn formula(&mut self, formula: &plan::Formula) -> Result<Formula> {
        let (parameters, body) = formula.parts();
        let readings = formula.readings.iter().zip(parameters).map(|(reading, column)| self.reading(reading, column));
        let readings = readings.collect::<Result<_>>()?;
        Ok(Formula { readings, evaluator: self.evaluator(parameters, body)?, ty: body.ty.clone() })
    }

    pub(crate) fn evaluator(&self, parameters: &[Column], body: &Expr) -> Result<Evaluator> {
        let layout: Vec<_> = parameters.iter().map(|parameter| parameter.id).collect();
        Evaluator::new(body, &layout, self.environment)
    }

    fn reading(&mut self, reading: &plan::Reading, column: &Column) -> Result<Reading> {
        Ok(match reading {
            plan::Reading::Value(navigation, expr) => {
                Reading::Value { navigation: self.navigation(navigation), source: number(&mut self.sources, expr) }
            }
            plan::Reading::Classifier(navigation) => Reading::Classifier(self.navigation(navigation)),
            plan::Reading::MatchNumber => Reading::MatchNumber,
            plan::Reading::Count(rows) => Reading::Count(self.selection(rows)),
            plan::Reading::Aggregate { rows, name, arguments } => {
                let bodies = arguments.iter().map(|argument| argument.parts().1.clone()).collect();
                Reading::Aggregate(Aggregate {
                    is_collection: column.ty.is_nested(),
                    rows: self.selection(rows),
                    function: FrameAggregate::new(&AggregateCall::new(name, bodies), &column.ty, self.environment)?,
                    arguments: arguments.iter().map(|argument| self.formula(argument)).collect::<Result<_>>()?,
                })
            }
        })
    }

    pub(crate) fn navigation(&mut self, navigation: &plan::Navigation) -> Navigation {
        let &plan::Navigation { ref among, from_last, skip, shift } = navigation;
        Navigation { among: self.selection(among), from_last, skip, shift }
    }

    fn selection(&mut self, rows: &MatchedRows) -> Selection {
        Selection { set: number(&mut self.sets, &rows.variables), running: rows.running }
    }
}

/// The item's position, after adding it if it is new.
pub(crate) fn number<T: Clone + PartialEq>(known: &mut Vec<T>, item: &T) -> usize {
    known.iter().position(|other| other == item).unwrap_or_else(|| {
        known.push(item.clone());
        known.len() - 1
    })
}

/// The values at these rows, and NULL where there is no row.
pub(crate) fn gather(values: &ArrayRef, rows: impl Iterator<Item = Option<usize>>) -> Result<ArrayRef> {
    spread(values, &rows.map(|row| row.map(|row| row as u64)).collect::<UInt64Array>())
}

impl Formula {
    pub(crate) fn evaluate(&self, input: &Input<'_>, matches: &Labelling, from: &[Viewpoint]) -> Result<ArrayRef> {
        if from.is_empty() {
            return Ok(new_empty_array(&self.ty.arrow()));
        }
        self.evaluator.evaluate(&self.read(input, matches, from)?, from.len())
    }

    /// One column for each reading. There is at least one viewpoint.
    pub(crate) fn read(&self, input: &Input<'_>, matches: &Labelling, from: &[Viewpoint]) -> Result<Vec<ArrayRef>> {
        self.readings.iter().map(|reading| reading.read(input, matches, from)).collect()
    }
}

impl Reading {
    pub(crate) fn read(&self, input: &Input<'_>, matches: &Labelling, from: &[Viewpoint]) -> Result<ArrayRef> {
        Ok(match self {
            Self::Value { navigation, source } => match from {
                [only] if let Some(row) = matches.row(navigation, only) => input.sources[*source].slice(row, 1),
                _ => gather(&input.sources[*source], from.iter().map(|from| matches.row(navigation, from)))?,
            },
            Self::Classifier(navigation) => {
                let names = from.iter().map(|from| Some(&*input.names[matches.variable(navigation, from)?]));
                Arc::new(names.collect::<StringViewArray>())
            }
            Self::MatchNumber => Arc::new(Int64Array::from_iter_values(from.iter().map(|from| from.match_number))),
            Self::Count(rows) => {
                Arc::new(Int64Array::from_iter_values(from.iter().map(|from| matches.select(*rows, from).len() as i64)))
            }
            Self::Aggregate(aggregate) => {
                let arguments = aggregate.arguments(input, matches, matches.members(aggregate.rows.set))?;
                let frames = from.iter().map(|from| matches.select(aggregate.rows, from)).collect();
                aggregate.function.evaluate(&arguments, None, frames)?
            }
        })
    }
}

impl Aggregate {
    /// The arguments' values at these steps.
    pub(crate) fn arguments(&self, input: &Input<'_>, matches: &Labelling, steps: &[usize]) -> Result<Vec<ArrayRef>> {
        let alone = |&position: &usize| {
            let step = matches.steps()[position];
            let (steps, frame) = (position..position + 1, step.row..step.row + 1);
            Viewpoint { running_end: steps.end, steps, frame, match_number: step.match_number }
        };
        let viewpoints: Vec<_> = steps.iter().map(alone).collect();
        self.arguments.iter().map(|argument| argument.evaluate(input, matches, &viewpoints)).collect()
    }
}
