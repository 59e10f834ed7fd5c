//! Reads a signature's text.

use lakegate_types::{Result, Sketch, Type, error};

use super::Signature;
use super::pattern::{Bound, Container, Family, Number, Pattern};

/// The types that have no parameters.
const PLAIN_TYPES: [Type; 23] = [
    Type::Unknown,
    Type::Boolean,
    Type::Tinyint,
    Type::Smallint,
    Type::Integer,
    Type::Bigint,
    Type::Real,
    Type::Double,
    Type::Number,
    Type::VARCHAR,
    Type::Varbinary,
    Type::Json,
    Type::Variant,
    Type::Uuid,
    Type::IpAddress,
    Type::Color,
    Type::Date,
    Type::IntervalYearMonth,
    Type::IntervalDaySecond,
    Type::Sketch(Sketch::HyperLogLog),
    Type::Sketch(Sketch::P4HyperLogLog),
    Type::Sketch(Sketch::SetDigest),
    Type::Sketch(Sketch::TDigest),
];

pub(super) fn signature(text: &str) -> Result<Signature> {
    let mut parser = Parser { rest: text, type_variables: Vec::new(), number_variables: Vec::new() };
    parser.signature().ok_or_else(|| error!(GenericInternalError, "Bad signature '{text}' before '{}'", parser.rest))
}

struct Parser<'a> {
    rest: &'a str,
    type_variables: Vec<(String, Bound)>,
    number_variables: Vec<String>,
}

impl<'a> Parser<'a> {
    fn signature(&mut self) -> Option<Signature> {
        let name = self.word()?.to_owned();
        self.expect("(")?;
        let parameters = if self.rest.starts_with(')') { Vec::new() } else { self.list(Self::pattern)? };
        let variadic = self.eat("...");
        self.expect(")")?;
        self.expect("->")?;
        let result = self.pattern()?;
        self.rest.trim().is_empty().then(|| Signature {
            name,
            parameters,
            variadic,
            result,
            result_rule: None,
            type_variables: std::mem::take(&mut self.type_variables),
            number_variables: std::mem::take(&mut self.number_variables),
        })
    }

    fn pattern(&mut self) -> Option<Pattern> {
        if !self.rest.trim_start().starts_with("varchar(") {
            let start = self.rest;
            for ty in &PLAIN_TYPES {
                if self.eat(ty.base_name()) && !self.rest.starts_with(is_word_character) {
                    return Some(Pattern::Fixed(ty.clone()));
                }
                self.rest = start;
            }
        }
        match self.word()? {
            "any" => Some(Pattern::Any(Bound::None)),
            "row" if !self.rest.starts_with('(') => Some(Pattern::Any(Bound::Row)),
            "row" => Some(Pattern::Nested(Container::Row, self.children()?)),
            "array" => Some(Pattern::Nested(Container::Array, self.children()?)),
            "map" => Some(Pattern::Nested(Container::Map, self.children()?)),
            "qdigest" => Some(Pattern::Nested(Container::QDigest, self.children()?)),
            "function" => {
                let mut parameters = self.children()?;
                let body = parameters.pop()?;
                Some(Pattern::Lambda(parameters, Box::new(body)))
            }
            "decimal" => self.sized(Family::Decimal, None),
            "varchar" => self.sized(Family::Varchar, None),
            "char" => self.sized(Family::Char, None),
            "time" => self.sized(Family::Time, Some(Family::TimeTz)),
            "timestamp" => self.sized(Family::Timestamp, Some(Family::TimestampTz)),
            name if name.starts_with(char::is_uppercase) => self.type_variable(name),
            _ => None,
        }
    }

    fn children(&mut self) -> Option<Vec<Pattern>> {
        self.expect("(")?;
        let children = self.list(Self::pattern)?;
        self.eat(")").then_some(children)
    }

    fn sized(&mut self, family: Family, zoned: Option<Family>) -> Option<Pattern> {
        let mut numbers = Vec::new();
        if self.eat("(") {
            numbers = self.list(Self::number)?;
            self.expect(")")?;
            (numbers.len() == if family == Family::Decimal { 2 } else { 1 }).then_some(())?;
        }
        let family = if self.eat("with time zone") { zoned? } else { family };
        Some(match numbers[..] {
            [Number::Fixed(size)] => Pattern::Fixed(family.with([size, 0])),
            [Number::Fixed(precision), Number::Fixed(scale)] => Pattern::Fixed(family.with([precision, scale])),
            _ => Pattern::Sized(family, numbers),
        })
    }

    fn number(&mut self) -> Option<Number> {
        let word = self.word()?;
        if let Ok(number) = word.parse() {
            return Some(Number::Fixed(number));
        }
        let known = self.number_variables.iter().position(|name| name == word);
        Some(Number::Variable(known.unwrap_or_else(|| {
            self.number_variables.push(word.to_owned());
            self.number_variables.len() - 1
        })))
    }

    fn type_variable(&mut self, name: &str) -> Option<Pattern> {
        let index = self.type_variables.iter().position(|(known, _)| known == name).unwrap_or_else(|| {
            self.type_variables.push((name.to_owned(), Bound::None));
            self.type_variables.len() - 1
        });
        if self.eat(":") {
            self.type_variables[index].1 = match self.word()? {
                "comparable" => Bound::Comparable,
                "orderable" => Bound::Orderable,
                "row" => Bound::Row,
                _ => return None,
            };
        }
        Some(Pattern::Variable(index))
    }

    fn list<T>(&mut self, item: fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Some(items)
    }

    fn word(&mut self) -> Option<&'a str> {
        let text = self.rest.trim_start();
        let (word, rest) = text.split_at(text.find(|c| !is_word_character(c)).unwrap_or(text.len()));
        self.rest = rest;
        (!word.is_empty()).then_some(word)
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest.trim_start().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, token: &str) -> Option<()> {
        self.eat(token).then_some(())
    }
}

fn is_word_character(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}
