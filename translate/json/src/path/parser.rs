//! The grammar of a path.

use lakegate_plan::{Comparison, names, with_stack};
use lakegate_types::{Error, Result, Type, Value, bail, error};

use super::lexer::{is_number, is_word, split, unquote};
use super::{Node, Path, Predicate, Step, Template, pattern};

/// How many steps and arithmetic operators a path may have.
const MAX_LINKS: usize = 1000;
/// How many rules of the grammar may be open. A parenthesis opens one, and a filter four.
const MAX_DEPTH: usize = 256;

const SUMS: &[(&str, &str)] = &[("+", names::ADD), ("-", names::SUBTRACT)];
const PRODUCTS: &[(&str, &str)] = &[("*", names::MULTIPLY), ("/", names::DIVIDE), ("%", names::MODULUS)];
const COMPARISONS: &[(&str, Comparison)] = &[
    ("==", Comparison::Equal),
    ("<>", Comparison::NotEqual),
    ("!=", Comparison::NotEqual),
    ("<", Comparison::Less),
    ("<=", Comparison::LessOrEqual),
    (">", Comparison::Greater),
    (">=", Comparison::GreaterOrEqual),
];

pub fn parse(text: &str) -> Result<Path> {
    let mut parser = Parser { token: "", rest: text, depth: 0, links: 0, variables: Vec::new(), patterns: Vec::new() };
    parser.advance();
    let is_lax = parser.choose(&[("lax", true), ("strict", false)]);
    let is_lax = is_lax.ok_or_else(|| parser.unexpected("'lax' or 'strict'"))?;
    let root = parser.sum()?;
    if !parser.token.is_empty() {
        return Err(parser.unexpected("its end"));
    }
    Ok(Path { is_lax, root, variables: parser.variables, patterns: parser.patterns })
}

struct Parser<'a> {
    /// Empty at the end.
    token: &'a str,
    rest: &'a str,
    depth: usize,
    links: usize,
    variables: Vec<String>,
    patterns: Vec<String>,
}

impl<'a> Parser<'a> {
    fn advance(&mut self) -> &'a str {
        let token = self.token;
        (self.token, self.rest) = split(self.rest);
        token
    }

    fn choose<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        let &(_, choice) = choices.iter().find(|(token, _)| *token == self.token)?;
        self.advance();
        Some(choice)
    }

    fn eat(&mut self, token: &str) -> bool {
        self.choose(&[(token, ())]).is_some()
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.unexpected(&format!("'{token}'"))) }
    }

    fn unexpected(&self, expected: &str) -> Error {
        match self.token {
            "" => error!(SyntaxError, "The JSON path ends too soon: expected {expected}"),
            token => error!(SyntaxError, "Unexpected '{token}' in the JSON path: expected {expected}"),
        }
    }

    fn count_link(&mut self) -> Result<()> {
        self.links += 1;
        if self.links > MAX_LINKS {
            bail!(InvalidPath, "A JSON path may have at most {MAX_LINKS} steps and operators");
        }
        Ok(())
    }

    fn nested<T>(&mut self, parse: fn(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            bail!(InvalidPath, "The JSON path is nested too deeply");
        }
        self.depth += 1;
        let parsed = with_stack(|| parse(self));
        self.depth -= 1;
        parsed
    }

    fn closed<T>(&mut self, parse: fn(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("(")?;
        let parsed = self.nested(parse)?;
        self.expect(")").map(|()| parsed)
    }

    fn string(&mut self) -> Result<String> {
        let text = unquote(self.token).ok_or_else(|| self.unexpected("a string in double quotes"))?;
        self.advance();
        Ok(text)
    }

    fn key(&mut self) -> Result<String> {
        if is_word(self.token) { Ok(self.advance().to_owned()) } else { self.string() }
    }

    fn sum(&mut self) -> Result<Node> {
        self.arithmetic(SUMS, |parser| parser.arithmetic(PRODUCTS, Self::signed))
    }

    fn arithmetic(
        &mut self,
        operators: &[(&str, &'static str)],
        operand: fn(&mut Self) -> Result<Node>,
    ) -> Result<Node> {
        let mut left = operand(self)?;
        while let Some(name) = self.choose(operators) {
            self.count_link()?;
            left = Node::Arithmetic(name, Box::new([left, operand(self)?]));
        }
        Ok(left)
    }

    fn signed(&mut self) -> Result<Node> {
        let sign = match self.token {
            "+" => Step::Plus,
            // Before a number, the sign is part of the literal.
            "-" if !is_number(split(self.rest).0) => Step::Numeric(names::NEGATE),
            _ => return self.steps(),
        };
        self.advance();
        Ok(Node::Step(Box::new(self.nested(Self::signed)?), sign))
    }

    fn steps(&mut self) -> Result<Node> {
        let mut node = self.primary()?;
        while let Some(step) = self.step()? {
            self.count_link()?;
            node = Node::Step(Box::new(node), step);
        }
        Ok(node)
    }

    fn primary(&mut self) -> Result<Node> {
        let node = match self.token {
            "(" => return self.closed(Self::sum),
            "$" => Node::Context,
            "@" => Node::Current,
            "last" => Node::Last,
            "null" => Node::Literal(Type::Unknown, Value::Null),
            "true" | "false" => Node::Literal(Type::Boolean, Value::Boolean(self.token == "true")),
            "-" => {
                self.advance();
                number(&format!("-{}", self.token))?
            }
            token if is_number(token) => number(token)?,
            token if let Some(name) = token.strip_prefix('$') => {
                self.variables.push(name.to_owned());
                Node::Variable(self.variables.len() - 1)
            }
            token if let Some(text) = unquote(token) => {
                Node::Literal(Type::varchar(text.chars().count() as u64), Value::text(text))
            }
            _ => return Err(self.unexpected("a variable or a literal")),
        };
        self.advance();
        Ok(node)
    }

    fn step(&mut self) -> Result<Option<Step>> {
        if !matches!(self.token, "." | ".." | "[" | "?") {
            return Ok(None);
        }
        Ok(Some(match self.advance() {
            "." if self.eat("*") => Step::AllMembers,
            "." if split(self.rest).0 == "(" => self.method()?,
            "." => Step::Member(self.key()?),
            ".." => Step::Descendants(self.key()?),
            "[" => {
                let step = if self.eat("*") { Step::AllElements } else { Step::Elements(self.subscripts()?) };
                self.expect("]")?;
                step
            }
            _ => Step::Filter(Box::new(self.closed(Self::predicate)?)),
        }))
    }

    fn subscripts(&mut self) -> Result<Vec<(Node, Option<Node>)>> {
        self.separated(",", |parser| {
            let from = parser.nested(Self::sum)?;
            Ok((from, parser.eat("to").then(|| parser.nested(Self::sum)).transpose()?))
        })
    }

    fn separated<T>(&mut self, separator: &str, part: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut parts = vec![self.nested(part)?];
        while self.eat(separator) {
            parts.push(self.nested(part)?);
        }
        Ok(parts)
    }

    fn method(&mut self) -> Result<Step> {
        let mut step = match self.token {
            "abs" => Step::Numeric("abs"),
            "ceiling" => Step::Numeric("ceiling"),
            "floor" => Step::Numeric("floor"),
            "datetime" => Step::Datetime(None),
            "double" => Step::Double,
            "keyvalue" => Step::KeyValue,
            "size" => Step::Size,
            "type" => Step::Type,
            _ => return Err(self.unexpected("abs, ceiling, datetime, double, floor, keyvalue, size or type")),
        };
        self.advance();
        self.expect("(")?;
        if let Step::Datetime(template) = &mut step
            && self.token != ")"
        {
            *template = Some(Template::parse(&self.string()?)?);
        }
        self.expect(")").map(|()| step)
    }

    fn predicate(&mut self) -> Result<Predicate> {
        fn joined(terms: Vec<Predicate>, join: fn(Vec<Predicate>) -> Predicate) -> Predicate {
            <[_; 1]>::try_from(terms).map_or_else(join, |[only]| only)
        }
        let conjunction = |parser: &mut Self| Ok(joined(parser.separated("&&", Self::term)?, Predicate::And));
        Ok(joined(self.separated("||", conjunction)?, Predicate::Or))
    }

    fn term(&mut self) -> Result<Predicate> {
        if self.eat("!") {
            return Ok(Predicate::Not(Box::new(self.delimited()?)));
        }
        match self.token {
            "exists" => self.delimited(),
            "(" if self.opens_predicate() => {
                let inner = self.delimited()?;
                if !self.eat("is") {
                    return Ok(inner);
                }
                self.expect("unknown").map(|()| Predicate::IsUnknown(Box::new(inner)))
            }
            _ => self.test(),
        }
    }

    /// Whether the parentheses that open here hold a predicate. They hold an operand if an operator follows them.
    fn opens_predicate(&self) -> bool {
        let (mut rest, mut depth) = (self.rest, 1_usize);
        while depth > 0 && !rest.is_empty() {
            let (token, after) = split(rest);
            (rest, depth) = (after, depth + usize::from(token == "(") - usize::from(token == ")"));
        }
        matches!(split(rest).0, ")" | "&&" | "||" | "is" | "")
    }

    fn delimited(&mut self) -> Result<Predicate> {
        if self.eat("exists") { self.closed(Self::sum).map(Predicate::Exists) } else { self.closed(Self::predicate) }
    }

    fn test(&mut self) -> Result<Predicate> {
        let left = self.nested(Self::sum)?;
        if let Some(comparison) = self.choose(COMPARISONS) {
            return Ok(Predicate::Compare(comparison, left, self.nested(Self::sum)?));
        }
        if self.eat("like_regex") {
            let pattern = self.string()?;
            let flags = if self.eat("flag") { self.string()? } else { String::new() };
            self.patterns.push(pattern::with_flags(&pattern, &flags)?);
            return Ok(Predicate::Matches(left, self.patterns.len() - 1));
        }
        if !self.eat("starts") {
            return Err(self.unexpected("a comparison, 'like_regex' or 'starts with'"));
        }
        self.expect("with")?;
        if self.token == "$" || !self.token.starts_with(['$', '"']) {
            return Err(self.unexpected("a string or a named variable"));
        }
        Ok(Predicate::StartsWith(left, self.primary()?))
    }
}

/// A number has the type that it would have in SQL.
fn number(text: &str) -> Result<Node> {
    let invalid = || error!(InvalidLiteral, "The number {text} in the JSON path is out of range");
    if text.contains(['e', 'E']) {
        return Ok(Node::Literal(Type::Double, Value::Float(text.parse().map_err(|_| invalid())?)));
    }
    let Some((whole, fraction)) = text.split_once('.') else {
        let value: i64 = text.parse().map_err(|_| invalid())?;
        return Ok(Node::Literal(
            if i32::try_from(value).is_ok() { Type::Integer } else { Type::Bigint },
            Value::Int(value),
        ));
    };
    let precision = u8::try_from(whole.trim_start_matches(['-', '0']).len() + fraction.len()).ok();
    let precision = precision.filter(|precision| *precision <= Type::MAX_DECIMAL_PRECISION).ok_or_else(invalid)?;
    let unscaled: i128 = format!("{whole}{fraction}").parse().map_err(|_| invalid())?;
    let is_short = precision <= Type::MAX_SHORT_DECIMAL_PRECISION;
    let value = if is_short { Value::Int(unscaled as i64) } else { Value::Wide(unscaled) };
    Ok(Node::Literal(Type::decimal(precision.max(1), fraction.len() as u8), value))
}
