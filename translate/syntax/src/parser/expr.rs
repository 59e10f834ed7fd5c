//! Operators and predicates, from the loosest to the tightest.

use lakegate_types::Result;

use super::Parser;
use super::lookahead::Content;
use crate::ast::{
    BinaryOperator, ComparisonOperator, Expr, ExprKind, Literal, MatchKind, Predicate, Quantifier, UnaryOperator,
};
use crate::lexer::Kind;

impl Parser<'_> {
    pub(crate) fn expression(&mut self) -> Result<Expr> {
        self.nested(|parser| parser.logical_chain("OR"))
    }

    pub(super) fn boxed_expression(&mut self) -> Result<Box<Expr>> {
        self.expression().map(Box::new)
    }

    /// Terms joined by `word`, AND or OR. Generators write long chains as `((a OR b) OR c)`, so that is flat too.
    fn logical_chain(&mut self, word: &'static str) -> Result<Expr> {
        let is_or = word == "OR";
        let term = |parser: &mut Self| {
            parser.chain(|parser| if is_or { parser.logical_chain("AND") } else { parser.negation() })
        };
        let first = term(self)?;
        let location = self.location();
        if !self.eat(word) {
            return Ok(first);
        }
        let mut terms = match first.kind {
            ExprKind::Or(terms) if is_or => terms,
            ExprKind::And(terms) if !is_or => terms,
            _ => {
                self.deepen()?;
                vec![first]
            }
        };
        loop {
            terms.push(self.nested(term)?);
            if !self.eat(word) {
                return Ok(Expr::new(if is_or { ExprKind::Or(terms) } else { ExprKind::And(terms) }, location));
            }
        }
    }

    fn negation(&mut self) -> Result<Expr> {
        if self.is(0, "NOT") {
            let location = self.advance().location;
            return Ok(Expr::new(ExprKind::Not(Box::new(self.nested(Self::negation)?)), location));
        }
        let value = self.value()?;
        let location = self.location();
        let Some(predicate) = self.eat_predicate()? else { return Ok(value) };
        self.deepen()?;
        Ok(Expr::new(ExprKind::Predicate { value: Box::new(value), predicate: Box::new(predicate) }, location))
    }

    pub(super) fn eat_predicate(&mut self) -> Result<Option<Predicate>> {
        if let Some(operator) = self.eat_comparison_operator() {
            return Ok(Some(if self.is_keyword::<Quantifier>(0) && self.content(1) != Content::Other {
                Predicate::Quantified { operator, quantifier: self.keyword()?, query: self.subquery()? }
            } else {
                Predicate::Comparison { operator, right: self.value()? }
            }));
        }
        if self.starts_match_predicate() {
            self.advance();
            let (unique, kind) = (self.eat("UNIQUE"), self.eat_keyword().unwrap_or(MatchKind::Simple));
            return Ok(Some(Predicate::Match { unique, kind, query: self.subquery()? }));
        }
        let negated = self.is(0, "NOT");
        let ahead = usize::from(negated);
        let is_test = !negated && self.is_any(0, &["IS", "OVERLAPS"]);
        if self.kind(ahead) != Kind::Reserved || !(is_test || self.is_any(ahead, &["BETWEEN", "IN", "LIKE"])) {
            self.note_expected(0, "<predicate>");
            return Ok(None);
        }
        self.position += ahead;
        self.worded_predicate(negated).map(Some)
    }

    fn eat_comparison_operator(&mut self) -> Option<ComparisonOperator> {
        let operator = match self.peek(0).text {
            "=" => ComparisonOperator::Equal,
            "<>" | "!=" => ComparisonOperator::NotEqual,
            "<" => ComparisonOperator::Less,
            "<=" => ComparisonOperator::LessOrEqual,
            ">" => ComparisonOperator::Greater,
            ">=" => ComparisonOperator::GreaterOrEqual,
            _ => return None,
        };
        self.advance();
        Some(operator)
    }

    fn starts_match_predicate(&self) -> bool {
        if !self.is(0, "MATCH") {
            return false;
        }
        let kind = 1 + usize::from(self.is(1, "UNIQUE"));
        let query = kind + usize::from(self.is_keyword::<MatchKind>(kind));
        // In NEAREST, the MATCH clause itself may start with a subquery.
        self.content(query) != Content::Other && !(self.in_nearest && query == 1 && !self.ends_filter(query))
    }

    fn ends_filter(&self, query: usize) -> bool {
        self.is_any(self.past_group(query), &["MATCH", "AND", "OR", ")"])
    }

    fn worded_predicate(&mut self, negated: bool) -> Result<Predicate> {
        Ok(if self.eat("BETWEEN") {
            let has_mode = self.is_any(0, &["SYMMETRIC", "ASYMMETRIC"]) && self.starts_expression(1);
            let symmetric = has_mode && self.advance().text.eq_ignore_ascii_case("SYMMETRIC");
            let low = self.value()?;
            self.expect("AND")?;
            Predicate::Between { negated, symmetric, low, high: self.value()? }
        } else if self.eat("IN") {
            match self.content(0) {
                Content::Query => Predicate::InSubquery { negated, query: self.subquery()? },
                _ => Predicate::InList { negated, list: self.parenthesized_list(Self::expression)? },
            }
        } else if self.eat("LIKE") {
            Predicate::Like { negated, pattern: self.value()?, escape: self.after("ESCAPE", Self::value)? }
        } else if self.eat("OVERLAPS") {
            Predicate::Overlaps(self.value()?)
        } else {
            self.expect("IS")?;
            let negated = self.eat("NOT");
            if self.eat("DISTINCT FROM") {
                Predicate::DistinctFrom { negated, right: self.value()? }
            } else {
                Predicate::Is { negated, test: self.keyword()? }
            }
        })
    }

    /// An expression without predicates, NOT, AND or OR at its top.
    pub(super) fn value(&mut self) -> Result<Expr> {
        self.binary(0)
    }

    /// A value inside another construct than an expression's own operators.
    pub(super) fn nested_value(&mut self) -> Result<Expr> {
        self.nested(Self::value)
    }

    /// Operands joined by operators that bind at least as tightly as `minimum`.
    fn binary(&mut self, minimum: u8) -> Result<Expr> {
        self.chain(|parser| {
            let mut left = parser.signed()?;
            while let Some(operator) = parser.binary_operator().filter(|operator| operator.precedence() >= minimum) {
                let location = parser.advance().location;
                let right = Box::new(parser.binary(operator.precedence() + 1)?);
                parser.deepen()?;
                left = Expr::new(ExprKind::Binary { operator, left: Box::new(left), right }, location);
            }
            Ok(left)
        })
    }

    fn binary_operator(&self) -> Option<BinaryOperator> {
        match self.peek(0).text {
            "+" => Some(BinaryOperator::Add),
            "-" => Some(BinaryOperator::Subtract),
            "*" => Some(BinaryOperator::Multiply),
            "/" => Some(BinaryOperator::Divide),
            "%" => Some(BinaryOperator::Modulo),
            "||" => Some(BinaryOperator::Concat),
            _ => None,
        }
    }

    fn signed(&mut self) -> Result<Expr> {
        let operator = match self.peek(0).text {
            "+" => UnaryOperator::Plus,
            "-" if !self.starts_number() => UnaryOperator::Minus,
            _ => return self.zoned(),
        };
        let location = self.advance().location;
        Ok(Expr::new(ExprKind::Unary { operator, operand: Box::new(self.nested(Self::signed)?) }, location))
    }

    fn zoned(&mut self) -> Result<Expr> {
        let mut value = self.postfixed()?;
        while self.is(0, "AT") && self.is_any(1, &["TIME", "LOCAL"]) {
            let location = self.advance().location;
            self.deepen()?;
            let kind = if self.eat("LOCAL") {
                ExprKind::AtLocal(Box::new(value))
            } else {
                ExprKind::AtTimeZone { value: Box::new(value), zone: Box::new(self.time_zone()?) }
            };
            value = Expr::new(kind, location);
        }
        Ok(value)
    }

    fn time_zone(&mut self) -> Result<Expr> {
        self.expect("TIME ZONE")?;
        let location = self.location();
        self.note_expected(0, "<string>");
        let zone = if self.is_string(0) { Literal::String(self.string()?) } else { self.interval()? };
        Ok(Expr::new(ExprKind::Literal(zone), location))
    }
}
