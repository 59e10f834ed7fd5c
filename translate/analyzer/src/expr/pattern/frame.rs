//! Window frames that are matches of a pattern.

use lakegate_plan::{Expr, Formula, Frame, FrameBound, MatchOutput, Recognition};
use lakegate_syntax::ast::{self, Ident, PatternSearch};
use lakegate_types::{Result, bail};

use crate::analyzer::Analyzer;
use crate::scope::Scope;

/// A frame's recognition, without measures, and the measures by name.
pub(in crate::expr) struct PatternFrame<'a> {
    pub(in crate::expr) recognition: Recognition,
    measures: Vec<(&'a ast::NamedExpr, Formula)>,
}

impl<'a> Analyzer<'a> {
    /// `bounds` are those of `written`, analysed as for any frame.
    pub(in crate::expr) fn pattern_frame(
        &mut self,
        written: &'a ast::WindowFrame,
        bounds: &Frame,
        scope: &Scope<'a>,
    ) -> Result<Option<PatternFrame<'a>>> {
        let Some(clauses) = &written.recognition else { return Ok(None) };
        if clauses.pattern.is_some() {
            if clauses.definitions.is_empty() {
                bail!(MissingVariableDefinitions, "Pattern recognition requires DEFINE clause")
            }
            if written.units != ast::FrameUnits::Rows {
                bail!(InvalidWindowFrame, "Pattern recognition requires ROWS frame type")
            }
            if written.start != ast::FrameBound::CurrentRow || written.end.is_none() {
                bail!(InvalidWindowFrame, "Pattern recognition requires frame specified as BETWEEN CURRENT ROW AND ...")
            }
        }
        let following = match &bounds.end {
            FrameBound::Unbounded => None,
            FrameBound::Following(count) => Some(count.clone()),
            _ => Some(Expr::bigint(0)),
        };
        let output = MatchOutput::Window { following, seek: clauses.search == Some(PatternSearch::Seek) };
        let (recognition, measures) = self.recognition(clauses, output, scope)?;
        Ok(Some(PatternFrame { recognition, measures: clauses.measures.iter().zip(measures).collect() }))
    }
}

impl PatternFrame<'_> {
    pub(in crate::expr) fn measure(frame: Option<&Self>, name: &Ident) -> Result<Formula> {
        let measures = frame.into_iter().flat_map(|frame| &frame.measures);
        let mut named = measures.filter(|(written, _)| written.name.canonical() == name.canonical());
        match (named.next(), named.next()) {
            (Some((_, formula)), None) => Ok(formula.clone()),
            (Some(_), Some(_)) => bail!(AmbiguousName, "Measure {} is defined more than once", name.value),
            (None, _) => {
                bail!(InvalidWindowMeasure, "Measure {} is not defined in the corresponding window", name.value)
            }
        }
    }
}
