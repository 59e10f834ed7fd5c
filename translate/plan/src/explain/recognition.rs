//! Row pattern recognition as text.

use itertools::Itertools;

use super::Printer;
use crate::{Formula, MatchedRows, Navigation, PatternVariable, Reading, Recognition, RowPattern, with_stack};

impl Printer {
    pub(super) fn recognition(&self, recognition: &Recognition) -> Vec<String> {
        let Recognition { variables, measures, calls, .. } = recognition;
        let define = |name: &str, formula| format!("{name} := {}", self.formula(formula, variables));
        let mut lines = vec![format!("pattern: {}", pattern(&recognition.pattern, variables))];
        lines.extend(variables.iter().map(|variable| define(&variable.name, &variable.condition)));
        lines.extend(measures.iter().map(|(column, measure)| define(&self.name(column.id), measure)));
        lines.extend(calls.iter().map(|(column, call)| self.call(column, &call.function)));
        lines
    }

    fn formula(&self, formula: &Formula, variables: &[PatternVariable]) -> String {
        let (parameters, body) = formula.parts();
        let readings = parameters.iter().zip(&formula.readings);
        let names = readings.map(|(parameter, reading)| (parameter.id, self.reading(reading, variables))).collect();
        Self { names, ..Self::default() }.expr(body)
    }

    fn reading(&self, reading: &Reading, variables: &[PatternVariable]) -> String {
        let call = |name: &str, rows: &MatchedRows, arguments: String| {
            let mode = if rows.running { "" } else { "FINAL " };
            if rows.variables.len() == variables.len() {
                return format!("{mode}{name}({arguments})");
            }
            format!("{mode}{name}({}: {arguments})", rows.variables.iter().map(|at| &variables[*at].name).join("|"))
        };
        let navigated = |&Navigation { ref among, from_last, skip, shift }: &Navigation, value: String| {
            let arguments = if skip == 0 { value } else { format!("{value}, {skip}") };
            let anchor = call(if from_last { "LAST" } else { "FIRST" }, among, arguments);
            match shift {
                0 => anchor,
                ..0 => format!("PREV({anchor}, {})", -shift),
                _ => format!("NEXT({anchor}, {shift})"),
            }
        };
        match reading {
            Reading::Value(navigation, value) => navigated(navigation, self.expr(value)),
            Reading::Classifier(navigation) => navigated(navigation, "CLASSIFIER()".into()),
            Reading::MatchNumber => "MATCH_NUMBER()".into(),
            Reading::Count(rows) => call("count", rows, "*".into()),
            Reading::Aggregate { rows, name, arguments } => {
                call(name, rows, arguments.iter().map(|argument| self.formula(argument, variables)).join(", "))
            }
        }
    }
}

fn pattern(whole: &RowPattern, variables: &[PatternVariable]) -> String {
    let part = |part: &RowPattern| with_stack(|| pattern(part, variables));
    match whole {
        RowPattern::Variable(at) => variables[*at].name.to_string(),
        RowPattern::Start => "^".into(),
        RowPattern::End => "$".into(),
        RowPattern::Concatenation(parts) => format!("({})", parts.iter().map(part).join(" ")),
        RowPattern::Alternation(parts) => format!("({})", parts.iter().map(part).join(" | ")),
        RowPattern::Permutation(parts) => format!("PERMUTE({})", parts.iter().map(part).join(", ")),
        RowPattern::Excluded(inner) => format!("{{- {} -}}", part(inner)),
        RowPattern::Quantified { pattern, min, max, greedy } => {
            format!("{}{{{min},{}}}{}", part(pattern), max.iter().join(""), if *greedy { "" } else { "?" })
        }
    }
}
