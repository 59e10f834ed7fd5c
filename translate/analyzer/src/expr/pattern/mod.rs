//! The clauses of row pattern recognition that `MATCH_RECOGNIZE` and window frames share.

mod formula;
mod frame;
mod functions;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use indexmap::IndexSet;
use lakegate_plan::{
    Expr, Formula, MatchOutput, MatchedRows, Navigation, PatternVariable, Recognition, RowPattern, SkipTo, with_stack,
};
use lakegate_syntax::ast::{self, ExprKind, Ident, ProcessingMode, RowPatternKind};
use lakegate_types::{Result, Type, bail};

pub(crate) use formula::PatternState;
pub(super) use frame::PatternFrame;

use crate::analyzer::Analyzer;
use crate::scope::Scope;

/// The greatest quantifier bound and navigation offset.
const MAX_COUNT: u64 = i32::MAX as u64;

/// The primary variables that each name stands for.
struct Labels {
    by_name: HashMap<String, Arc<[usize]>>,
    all: Arc<[usize]>,
}

impl Labels {
    fn new(primary: &IndexSet<String>, subsets: &[ast::PatternSubset]) -> Result<Self> {
        let mut by_name: HashMap<_, Arc<[usize]>> =
            primary.iter().enumerate().map(|(index, name)| (name.clone(), [index].into())).collect();
        for ast::PatternSubset { name, variables } in subsets {
            let label = name.canonical();
            if by_name.contains_key(&label) {
                let fault = match primary.contains(&label) {
                    true => "a duplicate of primary pattern variable name",
                    false => "declared twice",
                };
                fail!(name.location, InvalidLabel, "union pattern variable name: {} is {fault}", name.value)
            }
            let members = variables.iter().map(|variable| position(primary, variable, "subset element"));
            let mut members = members.collect::<Result<Vec<_>>>()?;
            members.sort_unstable();
            members.dedup();
            by_name.insert(label, members.into());
        }
        Ok(Self { by_name, all: (0..primary.len()).collect() })
    }

    fn get(&self, name: &Ident) -> Option<Arc<[usize]>> {
        self.by_name.get(&name.canonical()).cloned()
    }

    fn skip(&self, written: Option<&ast::SkipTo>) -> Result<SkipTo> {
        let (name, from_last) = match written {
            None | Some(ast::SkipTo::PastLastRow) => return Ok(SkipTo::PastLastRow),
            Some(ast::SkipTo::NextRow) => return Ok(SkipTo::NextRow),
            Some(ast::SkipTo::First(name)) => (name, false),
            Some(ast::SkipTo::Last(name)) => (name, true),
        };
        let Some(variables) = self.get(name) else {
            fail!(name.location, InvalidLabel, "{} is not a primary or union pattern variable", name.value)
        };
        Ok(SkipTo::Row(Navigation { among: MatchedRows { variables, running: false }, from_last, skip: 0, shift: 0 }))
    }
}

impl<'a> Analyzer<'a> {
    /// Gives the recognition without its measures, and a formula for each of those.
    pub(crate) fn recognition(
        &mut self,
        written: &'a ast::PatternRecognition,
        output: MatchOutput,
        scope: &Scope<'a>,
    ) -> Result<(Recognition, Vec<Formula>)> {
        if self.pattern.is_in_subquery {
            bail!(NestedRowPatternRecognition, "nested row pattern recognition in row pattern recognition")
        }
        let Some(pattern) = &written.pattern else { bail!(MissingRowPattern, "{} PATTERN clause", needs(written)) };
        let mut primary = IndexSet::new();
        let pattern = row_pattern(pattern, &output, &mut primary)?;
        let labels = Rc::new(Labels::new(&primary, &written.subsets)?);
        let defined = defined_variables(&written.definitions, &primary)?;
        let skip = labels.skip(written.skip.as_ref())?;

        let in_window = matches!(output, MatchOutput::Window { .. });
        let always = Formula::new(Vec::new(), Expr::boolean(true));
        let mut variables: Vec<_> = primary
            .iter()
            .map(|name| PatternVariable { name: name.as_str().into(), condition: always.clone() })
            .collect();
        for (ast::NamedExpr { expr, .. }, index) in written.definitions.iter().zip(defined) {
            let condition = self.formula(expr, &labels, in_window, scope)?;
            let ty = &condition.lambda.ty;
            if *ty != Type::Boolean {
                fail!(expr.location, TypeMismatch, "Expression defining a label must be boolean (actual type: {ty})")
            }
            variables[index].condition = condition;
        }
        let measures = written.measures.iter().map(|measure| self.formula(&measure.expr, &labels, in_window, scope));
        let measures = measures.collect::<Result<_>>()?;
        Ok((Recognition { variables, pattern, skip, output, measures: Vec::new(), calls: Vec::new() }, measures))
    }
}

/// Names a clause that was written without a pattern.
fn needs(written: &ast::PatternRecognition) -> String {
    match written.search {
        _ if !written.measures.is_empty() => "Row pattern measures require".into(),
        _ if written.skip.is_some() => "AFTER MATCH SKIP clause requires".into(),
        Some(search) => format!("{search} modifier requires"),
        None if !written.subsets.is_empty() => "Union variable definitions require".into(),
        None => "Primary pattern variable definitions require".into(),
    }
}

fn position(primary: &IndexSet<String>, name: &Ident, role: &str) -> Result<usize> {
    match primary.get_index_of(&name.canonical()) {
        Some(position) => Ok(position),
        None => fail!(name.location, InvalidLabel, "{role}: {} is not a primary pattern variable", name.value),
    }
}

/// The position of each definition's variable.
fn defined_variables(definitions: &[ast::NamedExpr], primary: &IndexSet<String>) -> Result<Vec<usize>> {
    let mut seen = HashSet::new();
    let is_final = |part: &&ast::Expr| matches!(&part.kind, ExprKind::Function(call) if call.processing_mode == Some(ProcessingMode::Final));
    let check = |ast::NamedExpr { name, expr }: &ast::NamedExpr| {
        let index = position(primary, name, "defined variable")?;
        if !seen.insert(index) {
            fail!(name.location, InvalidLabel, "pattern variable with name: {} is defined twice", name.value)
        }
        if let Some(call) = expr.descendants().find(is_final) {
            fail!(call.location, InvalidProcessingMode, "FINAL semantics is not supported in DEFINE clause")
        }
        Ok(index)
    };
    definitions.iter().map(check).collect()
}

/// Adds the variables that it meets to `primary`.
fn row_pattern(written: &ast::RowPattern, output: &MatchOutput, primary: &mut IndexSet<String>) -> Result<RowPattern> {
    let mut part = |part: &ast::RowPattern| with_stack(|| row_pattern(part, output, primary));
    let location = written.location;
    Ok(match &written.kind {
        RowPatternKind::Variable(name) => RowPattern::Variable(primary.insert_full(name.canonical()).0),
        RowPatternKind::Empty => RowPattern::Concatenation(Vec::new()),
        RowPatternKind::Start | RowPatternKind::End if matches!(output, MatchOutput::Window { .. }) => {
            fail!(location, InvalidRowPattern, "Anchor pattern syntax is not allowed in window")
        }
        RowPatternKind::Start => RowPattern::Start,
        RowPatternKind::End => RowPattern::End,
        RowPatternKind::Concatenation(parts) => {
            RowPattern::Concatenation(parts.iter().map(part).collect::<Result<_>>()?)
        }
        RowPatternKind::Alternation(parts) => RowPattern::Alternation(parts.iter().map(part).collect::<Result<_>>()?),
        RowPatternKind::Permutation(parts) => RowPattern::Permutation(parts.iter().map(part).collect::<Result<_>>()?),
        RowPatternKind::Excluded(_) if matches!(output, MatchOutput::AllRows { unmatched_rows: true, .. }) => fail!(
            location,
            InvalidRowPattern,
            "Pattern exclusion syntax is not allowed when ALL ROWS PER MATCH WITH UNMATCHED ROWS is specified"
        ),
        RowPatternKind::Excluded(inner) => RowPattern::Excluded(Box::new(part(inner)?)),
        &RowPatternKind::Quantified { ref pattern, min, max, greedy } => {
            verify_bounds(min, max).map_err(|error| error.at(location))?;
            RowPattern::Quantified { pattern: Box::new(part(pattern)?), min, max, greedy }
        }
    })
}

fn verify_bounds(min: u64, max: Option<u64>) -> Result<()> {
    match max {
        _ if min > MAX_COUNT => {
            bail!(NumericValueOutOfRange, "Pattern quantifier lower bound must not exceed {MAX_COUNT}")
        }
        Some(0) => bail!(NumericValueOutOfRange, "Pattern quantifier upper bound must be greater than or equal to 1"),
        Some(max) if max > MAX_COUNT => {
            bail!(NumericValueOutOfRange, "Pattern quantifier upper bound must not exceed {MAX_COUNT}")
        }
        Some(max) if min > max => bail!(InvalidRange, "Pattern quantifier lower bound must not exceed upper bound"),
        _ => Ok(()),
    }
}
