//! Windows, MATCH_RECOGNIZE and row patterns.

use lakegate_types::Result;

use super::Parser;
use crate::ast::{
    FrameBound, FrameUnits, MatchRecognize, NamedExpr, PatternRecognition, PatternSubset, Relation, RowPattern,
    RowPatternKind, RowsPerMatch, SkipTo, Window, WindowDefinition, WindowFrame, WindowSpecification,
};
use crate::lexer::Kind;

impl Parser<'_> {
    /// Without a window after it, `over` is an alias.
    pub(super) fn eat_over(&mut self) -> Result<Option<Window>> {
        if !self.is(0, "OVER") || !(self.is(1, "(") || self.is_name(1)) {
            return Ok(None);
        }
        self.advance();
        Ok(Some(if self.is(0, "(") {
            Window::Specification(Box::new(self.parenthesized(Self::window_specification)?))
        } else {
            Window::Named(self.identifier()?)
        }))
    }

    pub(super) fn window_definition(&mut self) -> Result<WindowDefinition> {
        let name = self.identifier()?;
        self.expect("AS")?;
        Ok(WindowDefinition { name, specification: self.parenthesized(Self::window_specification)? })
    }

    fn starts_frame(&self, ahead: usize) -> bool {
        self.is(ahead, "MEASURES") || self.is_keyword::<FrameUnits>(ahead)
    }

    fn window_specification(&mut self) -> Result<WindowSpecification> {
        let location = self.location();
        // A base window may have the name of a clause, and a frame's offset that of a frame: `ROWS rows PRECEDING`.
        let frame_follows = self.starts_frame(1)
            && (self.is(2, "BETWEEN") || self.starts_expression(2))
            && !self.is_any(2, &["PRECEDING", "FOLLOWING", "+", "-", "(", "["]);
        let clause_follows = frame_follows || self.is_any(1, &[")", "ORDER"]) || self.is_phrase(1, "PARTITION BY");
        let has_base = self.is_identifier(0) && (clause_follows || !(self.is(0, "PARTITION") || self.starts_frame(0)));
        Ok(WindowSpecification {
            base: has_base.then(|| self.identifier()).transpose()?,
            partition_by: self.list_after("PARTITION BY", Self::expression)?,
            order_by: self.order_by()?,
            frame: (!self.is(0, ")")).then(|| self.window_frame()).transpose()?,
            location,
        })
    }

    fn window_frame(&mut self) -> Result<WindowFrame> {
        let location = self.location();
        self.note_expected(0, ")");
        let measures = self.list_after("MEASURES", Self::measure)?;
        let units = self.keyword()?;
        let between = self.eat("BETWEEN");
        let start = self.frame_bound()?;
        let end = between.then(|| self.expect("AND").and_then(|()| self.frame_bound())).transpose()?;
        let recognition = self.pattern_recognition(measures, false)?;
        let recognition = (recognition != PatternRecognition::default()).then(|| Box::new(recognition));
        Ok(WindowFrame { units, start, end, recognition, location })
    }

    fn frame_bound(&mut self) -> Result<FrameBound> {
        if self.eat("UNBOUNDED PRECEDING") {
            return Ok(FrameBound::UnboundedPreceding);
        }
        if self.eat("UNBOUNDED FOLLOWING") {
            return Ok(FrameBound::UnboundedFollowing);
        }
        if self.eat("CURRENT ROW") {
            return Ok(FrameBound::CurrentRow);
        }
        let offset = self.expression()?;
        if self.eat("PRECEDING") {
            return Ok(FrameBound::Preceding(offset));
        }
        self.expect("FOLLOWING")?;
        Ok(FrameBound::Following(offset))
    }

    pub(super) fn match_recognize(&mut self, input: Relation) -> Result<Box<MatchRecognize>> {
        let (partition_by, order_by) = (self.list_after("PARTITION BY", Self::expression)?, self.order_by()?);
        let measures = self.list_after("MEASURES", Self::measure)?;
        let rows_per_match = match self.eat_keyword() {
            Some(rows_per_match) => rows_per_match,
            None if self.eat("ALL ROWS PER MATCH") => RowsPerMatch::AllShowEmpty,
            None => RowsPerMatch::One,
        };
        let recognition = self.pattern_recognition(measures, true)?;
        Ok(Box::new(MatchRecognize { input, partition_by, order_by, rows_per_match, recognition }))
    }

    /// The clauses from AFTER MATCH to DEFINE, of which PATTERN and DEFINE may be `required`.
    fn pattern_recognition(&mut self, measures: Vec<NamedExpr>, required: bool) -> Result<PatternRecognition> {
        let (skip, search) = (self.after("AFTER MATCH SKIP", Self::skip_to)?, self.eat_keyword());
        let pattern = self.after("PATTERN", |parser| parser.parenthesized(Self::row_pattern))?;
        if required && pattern.is_none() {
            return Err(self.mismatch());
        }
        let subsets = self.list_after("SUBSET", Self::subset)?;
        let definitions = self.list_after("DEFINE", Self::variable_definition)?;
        if required && definitions.is_empty() {
            return Err(self.mismatch());
        }
        Ok(PatternRecognition { measures, skip, search, pattern, subsets, definitions })
    }

    fn measure(&mut self) -> Result<NamedExpr> {
        let expr = self.expression()?;
        self.expect("AS")?;
        Ok(NamedExpr { expr, name: self.identifier()? })
    }

    fn variable_definition(&mut self) -> Result<NamedExpr> {
        let name = self.identifier()?;
        self.expect("AS")?;
        Ok(NamedExpr { name, expr: self.expression()? })
    }

    fn subset(&mut self) -> Result<PatternSubset> {
        let name = self.identifier()?;
        self.expect("=")?;
        Ok(PatternSubset { name, variables: self.parenthesized_list(Self::identifier)? })
    }

    fn skip_to(&mut self) -> Result<SkipTo> {
        if self.eat("PAST LAST ROW") {
            return Ok(SkipTo::PastLastRow);
        }
        self.expect("TO")?;
        if self.eat("NEXT ROW") {
            return Ok(SkipTo::NextRow);
        }
        // `first` and `last` are also possible labels.
        let has_side = self.is_any(0, &["FIRST", "LAST"]) && self.is_identifier(1) && !self.is_phrase(1, "PATTERN (");
        let first = has_side && self.advance().text.eq_ignore_ascii_case("FIRST");
        self.identifier().map(if first { SkipTo::First } else { SkipTo::Last })
    }

    fn row_pattern(&mut self) -> Result<RowPattern> {
        self.nested(|parser| {
            parser.pattern_sequence(
                RowPatternKind::Alternation,
                |parser| parser.eat("|"),
                |parser| {
                    let more = |parser: &mut Self| parser.is_identifier(0) || parser.is_any(0, &["(", "^", "$", "{-"]);
                    parser.pattern_sequence(RowPatternKind::Concatenation, more, Self::quantified_pattern)
                },
            )
        })
    }

    /// One pattern, or the `kind` of several.
    fn pattern_sequence(
        &mut self,
        kind: fn(Vec<RowPattern>) -> RowPatternKind,
        more: fn(&mut Self) -> bool,
        item: fn(&mut Self) -> Result<RowPattern>,
    ) -> Result<RowPattern> {
        let location = self.location();
        let mut patterns = vec![item(self)?];
        while more(self) {
            patterns.push(item(self)?);
        }
        Ok(match <[RowPattern; 1]>::try_from(patterns) {
            Ok([only]) => only,
            Err(patterns) => RowPattern::new(kind(patterns), location),
        })
    }

    fn quantified_pattern(&mut self) -> Result<RowPattern> {
        let location = self.location();
        let pattern = self.primary_pattern()?;
        let (min, max) = if self.eat("*") {
            (0, None)
        } else if self.eat("+") {
            (1, None)
        } else if self.eat("?") {
            (0, Some(1))
        } else if self.eat("{") {
            self.pattern_bounds()?
        } else {
            return Ok(pattern);
        };
        let kind = RowPatternKind::Quantified { pattern: Box::new(pattern), min, max, greedy: !self.eat("?") };
        Ok(RowPattern::new(kind, location))
    }

    fn pattern_bounds(&mut self) -> Result<(u64, Option<u64>)> {
        let bound = |parser: &mut Self| parser.unsigned::<i64>().map(i64::unsigned_abs);
        let min = if self.is(0, ",") { 0 } else { bound(self)? };
        let max =
            if self.eat(",") { (self.kind(0) == Kind::Integer).then(|| bound(self)).transpose()? } else { Some(min) };
        self.expect("}")?;
        Ok((min, max))
    }

    fn primary_pattern(&mut self) -> Result<RowPattern> {
        let location = self.location();
        let kind = if self.eat("( )") {
            RowPatternKind::Empty
        } else if self.is(0, "(") {
            return self.parenthesized(Self::row_pattern);
        } else if self.eat("^") {
            RowPatternKind::Start
        } else if self.eat("$") {
            RowPatternKind::End
        } else if self.eat("{-") {
            let excluded = self.row_pattern()?;
            self.expect("-}")?;
            RowPatternKind::Excluded(Box::new(excluded))
        } else if self.is(0, "PERMUTE") && self.is(1, "(") && !self.is(2, ")") {
            self.advance();
            RowPatternKind::Permutation(self.parenthesized_list(Self::row_pattern)?)
        } else {
            RowPatternKind::Variable(self.identifier()?)
        };
        Ok(RowPattern::new(kind, location))
    }
}
