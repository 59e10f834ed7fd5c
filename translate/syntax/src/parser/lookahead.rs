//! Telling what comes next without consuming it. Positions are counted from the cursor.

use super::Parser;
use crate::ast::{CurrentValue, Keywords};
use crate::lexer::Kind;

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Group {
    /// How many tokens it spans, with both parentheses; 0 if it is never closed.
    length: usize,
    content: Content,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Content {
    /// Only a query can be read here.
    Query,
    /// As in `((SELECT 1))`: a query, but also an expression or a relation.
    ParenthesizedQuery,
    #[default]
    Other,
}

/// The reserved words that start an expression, beside those of `CurrentValue`.
#[rustfmt::skip]
const EXPRESSION_WORDS: [&str; 17] = [
    "CASE", "CAST", "EXISTS", "EXTRACT", "FALSE", "GROUPING", "JSON_ARRAY", "JSON_EXISTS", "JSON_OBJECT", "JSON_QUERY",
    "JSON_VALUE", "LISTAGG", "NORMALIZE", "NOT", "NULL", "TRIM", "TRUE",
];

impl Parser<'_> {
    /// Pairs parentheses and brackets, and works out which hold queries. The cursor is at the start.
    pub(super) fn find_groups(&mut self) {
        let mut open = Vec::new();
        for (index, token) in self.tokens.iter().enumerate() {
            match token.text {
                "(" | "[" => open.push(index),
                ")" | "]" => {
                    if let Some(start) = open.pop()
                        && let Some(group) = self.groups.get_mut(start)
                    {
                        group.length = index + 1 - start;
                    }
                }
                _ => {}
            }
        }
        // Backwards, since a group's content follows from that of a group that opens it.
        for index in (0..self.tokens.len()).rev() {
            if self.is(index, "(") {
                let content = self.classify(index + 1);
                if let Some(group) = self.groups.get_mut(index) {
                    group.content = content;
                }
            }
        }
    }

    fn classify(&self, first: usize) -> Content {
        if self.is_any(first, &["SELECT", "WITH", "VALUES"]) || (self.is(first, "TABLE") && !self.is(first + 1, "(")) {
            return Content::Query;
        }
        let next = self.past_group(first);
        match self.content(first) {
            Content::Other => Content::Other,
            _ if self.is(next, ")") => Content::ParenthesizedQuery,
            _ if self.is_any(next, &["UNION", "INTERSECT", "EXCEPT", "ORDER"]) || self.starts_row_limit(next) => {
                Content::Query
            }
            _ => Content::Other,
        }
    }

    fn group(&self, ahead: usize) -> Group {
        self.groups.get(self.position + ahead).copied().unwrap_or_default()
    }

    /// What the parenthesis holds; `Other` for any other token.
    pub(super) fn content(&self, ahead: usize) -> Content {
        self.group(ahead).content
    }

    /// The position after this token, or after the whole group that it opens.
    pub(super) fn past_group(&self, ahead: usize) -> usize {
        ahead + self.group(ahead).length.max(1)
    }

    /// Whether the parenthesis is closed, and holds `word` outside any inner group or CASE.
    pub(super) fn group_holds(&self, open: usize, word: &str) -> bool {
        if !self.is(open, "(") {
            return false;
        }
        let (mut ahead, mut open_cases) = (open + 1, 0_usize);
        while ahead < self.past_group(open) {
            if self.is(ahead, "CASE") {
                open_cases += 1;
            } else if self.is(ahead, "END") {
                open_cases = open_cases.saturating_sub(1);
            } else if open_cases == 0 && self.is(ahead, word) {
                return true;
            }
            ahead = self.past_group(ahead);
        }
        false
    }

    /// Malformed identifiers count, so that reading them gives the error that says what is wrong.
    pub(super) fn is_identifier(&self, ahead: usize) -> bool {
        matches!(self.kind(ahead), Kind::Word | Kind::Quoted | Kind::Backquoted | Kind::DigitWord)
    }

    pub(super) fn is_string(&self, ahead: usize) -> bool {
        matches!(self.kind(ahead), Kind::String | Kind::UnicodeString)
    }

    pub(super) fn is_number(&self, ahead: usize) -> bool {
        matches!(self.kind(ahead), Kind::Integer | Kind::Decimal | Kind::Double)
    }

    pub(super) fn is_keyword<K: Keywords>(&self, ahead: usize) -> bool {
        K::SPELLINGS.iter().any(|(phrase, _)| self.is_phrase(ahead, phrase))
    }

    /// The position after the identifiers that start at `ahead` and are joined by `separator`.
    pub(super) fn past_identifiers(&self, mut ahead: usize, separator: &str) -> usize {
        while self.is(ahead + 1, separator) && self.is_identifier(ahead + 2) {
            ahead += 2;
        }
        ahead + 1
    }

    pub(super) fn starts_expression(&self, ahead: usize) -> bool {
        match self.kind(ahead) {
            Kind::Reserved => self.is_any(ahead, &EXPRESSION_WORDS) || self.is_keyword::<CurrentValue>(ahead),
            Kind::Symbol => self.is_any(ahead, &["(", "[", "?", "+", "-"]),
            Kind::DollarString | Kind::End => false,
            _ => !self.starts_clause(ahead),
        }
    }

    /// Whether an identifier stands here that is not the first word of a clause.
    pub(super) fn is_name(&self, ahead: usize) -> bool {
        self.is_identifier(ahead) && !self.starts_clause(ahead)
    }

    fn starts_row_limit(&self, ahead: usize) -> bool {
        let count = self.is_number(ahead + 1) || self.is(ahead + 1, "?");
        (self.is(ahead, "LIMIT") && (count || self.is(ahead + 1, "ALL")))
            || (self.is(ahead, "OFFSET") && count)
            || (self.is(ahead, "FETCH") && self.is_any(ahead + 1, &["FIRST", "NEXT"]))
    }

    /// Whether a clause starts here whose first word is not reserved.
    fn starts_clause(&self, ahead: usize) -> bool {
        self.starts_row_limit(ahead)
            || (self.is(ahead, "WINDOW") && self.is_identifier(ahead + 1) && self.is_phrase(ahead + 2, "AS ("))
            || (self.is(ahead, "TABLESAMPLE") && self.is_any(ahead + 1, &["BERNOULLI", "SYSTEM"]))
    }

    /// Whether `(a, b, …)`, with only identifiers, starts here.
    pub(super) fn is_column_list(&self, ahead: usize) -> bool {
        self.is(ahead, "(") && self.is_identifier(ahead + 1) && self.is(self.past_identifiers(ahead + 1, ","), ")")
    }
}
