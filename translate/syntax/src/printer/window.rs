//! Windows, MATCH_RECOGNIZE and row patterns.

use std::fmt::{Display, from_fn};

use super::relation::input;
use super::{clause, enclosed, flag, joined, list, parenthesized_if};
use crate::ast::{
    FrameBound, MatchRecognize, PatternRecognition, PatternSubset, RowPattern, RowPatternKind, SkipTo, Window,
    WindowDefinition, WindowFrame, WindowSpecification,
};

display!(Window, |window, f| match window {
    Window::Named(name) => name.fmt(f),
    Window::Specification(specification) => specification.fmt(f),
});

display!(WindowDefinition, |definition, f| write!(f, "{} AS {}", definition.name, definition.specification));

display!(WindowSpecification, |window, f| {
    let (partition_by, order_by) =
        (clause("PARTITION BY ", &window.partition_by), clause("ORDER BY ", &window.order_by));
    let parts: [(bool, &dyn Display); 4] = [
        (window.base.is_some(), &list(&window.base)),
        (!window.partition_by.is_empty(), &partition_by),
        (!window.order_by.is_empty(), &order_by),
        (window.frame.is_some(), &list(&window.frame)),
    ];
    write!(f, "({})", joined(parts.iter().filter(|(present, _)| *present).map(|(_, part)| part), " "))
});

display!(WindowFrame, |frame, f| {
    if let Some(recognition) = &frame.recognition {
        measures(recognition).fmt(f)?;
    }
    match &frame.end {
        Some(end) => write!(f, "{} BETWEEN {} AND {end}", frame.units, frame.start)?,
        None => write!(f, "{} {}", frame.units, frame.start)?,
    }
    frame.recognition.as_ref().map_or(Ok(()), |recognition| after_measures(recognition).fmt(f))
});

display!(FrameBound, |bound, f| match bound {
    FrameBound::UnboundedPreceding => f.write_str("UNBOUNDED PRECEDING"),
    FrameBound::Preceding(offset) => write!(f, "{offset} PRECEDING"),
    FrameBound::CurrentRow => f.write_str("CURRENT ROW"),
    FrameBound::Following(offset) => write!(f, "{offset} FOLLOWING"),
    FrameBound::UnboundedFollowing => f.write_str("UNBOUNDED FOLLOWING"),
});

display!(MatchRecognize, |recognize, f| {
    let MatchRecognize { input: relation, partition_by, order_by, rows_per_match, recognition } = recognize;
    write!(f, "{} MATCH_RECOGNIZE ({}", input(relation), enclosed("PARTITION BY ", partition_by, ", ", " "))?;
    write!(f, "{}{}", enclosed("ORDER BY ", order_by, ", ", " "), measures(recognition))?;
    write!(f, "{rows_per_match}{})", after_measures(recognition))
});

fn measures(recognition: &PatternRecognition) -> impl Display {
    let measures = recognition.measures.iter().map(|it| from_fn(move |f| write!(f, "{} AS {}", it.expr, it.name)));
    enclosed("MEASURES ", measures, ", ", " ")
}

fn after_measures(recognition: &PatternRecognition) -> impl Display {
    from_fn(move |f| {
        let PatternRecognition { skip, search, pattern, subsets, definitions, .. } = recognition;
        let definitions = definitions.iter().map(|it| from_fn(move |f| write!(f, "{} AS {}", it.name, it.expr)));
        write!(f, "{}{}", clause(" AFTER MATCH SKIP ", skip), clause(" ", search))?;
        write!(f, "{}{}", enclosed(" PATTERN (", pattern, "", ")"), clause(" SUBSET ", subsets))?;
        clause(" DEFINE ", definitions).fmt(f)
    })
}

display!(SkipTo, |skip, f| match skip {
    SkipTo::PastLastRow => f.write_str("PAST LAST ROW"),
    SkipTo::NextRow => f.write_str("TO NEXT ROW"),
    SkipTo::First(label) => write!(f, "TO FIRST {label}"),
    SkipTo::Last(label) => write!(f, "TO LAST {label}"),
});

display!(PatternSubset, |subset, f| write!(f, "{} = ({})", subset.name, list(&subset.variables)));

/// `pattern` as a part of `whole`, in parentheses unless it binds tighter.
fn part<'a>(pattern: &'a RowPattern, whole: &RowPattern) -> impl Display + use<'a> {
    let precedence = |pattern: &RowPattern| match pattern.kind {
        RowPatternKind::Alternation(_) => 0,
        RowPatternKind::Concatenation(_) => 1,
        RowPatternKind::Quantified { .. } => 2,
        _ => 3,
    };
    parenthesized_if(precedence(pattern) <= precedence(whole), pattern)
}

display!(RowPattern, |whole, f| match &whole.kind {
    RowPatternKind::Variable(label) => label.fmt(f),
    RowPatternKind::Empty => f.write_str("()"),
    RowPatternKind::Start => f.write_str("^"),
    RowPatternKind::End => f.write_str("$"),
    RowPatternKind::Concatenation(parts) => joined(parts.iter().map(|it| part(it, whole)), " ").fmt(f),
    RowPatternKind::Alternation(parts) => joined(parts.iter().map(|it| part(it, whole)), " | ").fmt(f),
    RowPatternKind::Permutation(parts) => write!(f, "PERMUTE({})", list(parts)),
    RowPatternKind::Excluded(pattern) => write!(f, "{{- {pattern} -}}"),
    RowPatternKind::Quantified { pattern, min, max, greedy } => {
        write!(f, "{}{{{min},{}}}{}", part(pattern, whole), list(max), flag(!greedy, "?"))
    }
});
