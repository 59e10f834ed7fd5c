//! Function signatures in Trino's notation, and Trino's choice among overloads.

mod bind;
mod choose;
mod parse;
mod pattern;
#[cfg(test)]
mod tests;

use std::fmt;

use itertools::Itertools;
use lakegate_types::{Dialect, Result, Type};

pub use choose::{find, resolve};
use pattern::{Bound, Pattern};

type ResultRule = fn(&[Type], Dialect) -> Result<Type>;

/// One overload's name, parameters and result.
#[derive(Debug, Clone)]
pub struct Signature {
    name: String,
    parameters: Vec<Pattern>,
    /// Whether the last parameter takes one or more arguments.
    variadic: bool,
    result: Pattern,
    result_rule: Option<ResultRule>,
    type_variables: Vec<(String, Bound)>,
    number_variables: Vec<String>,
}

impl Signature {
    /// Reads a text such as `substr(varchar(x), bigint) -> varchar(x)`.
    ///
    /// - An upper-case name is a type variable. It may have a bound: `T: comparable`, `T: orderable` or `T: row`.
    /// - A lower-case name in place of a length, precision or scale is a number variable.
    /// - Arguments that share a variable are coerced to their common type.
    /// - A bare `varchar` is the unbounded one. A bare `decimal`, `char`, `time`, `timestamp` or `row` is any type
    ///   of that kind, and `any` is any type at all; each argument there keeps its own.
    /// - `function(A, B, R)` is a lambda from `A` and `B` to `R`.
    /// - `...` after the last parameter lets it take one or more arguments.
    pub fn parse(text: &str) -> Result<Self> {
        parse::signature(text)
    }

    /// A signature without variables.
    pub fn fixed(name: &str, parameters: impl IntoIterator<Item = Type>, result: Type) -> Self {
        Self {
            name: name.to_owned(),
            parameters: parameters.into_iter().map(Pattern::Fixed).collect(),
            variadic: false,
            result: Pattern::Fixed(result),
            result_rule: None,
            type_variables: Vec::new(),
            number_variables: Vec::new(),
        }
    }

    /// For a result type that must be computed from the (coerced) argument types.
    pub fn returning(self, result: ResultRule) -> Self {
        Self { result_rule: Some(result), ..self }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn argument_texts(&self) -> Vec<String> {
        self.parameters.iter().map(|parameter| parameter.text(self)).collect()
    }

    pub fn result_text(&self) -> String {
        self.result.text(self)
    }

    fn takes(&self, count: usize) -> bool {
        count == self.parameters.len() || (self.variadic && count > self.parameters.len())
    }

    /// The parameter for each argument in turn.
    fn expanded_parameters(&self) -> impl Iterator<Item = &Pattern> {
        self.parameters.iter().chain(self.parameters.last().filter(|_| self.variadic).into_iter().cycle())
    }
}

/// The form in which Trino lists the overloads that a call could have meant.
impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}({})", self.name, self.argument_texts().join(", "))?;
        if !self.type_variables.is_empty() {
            let variables = self.type_variables.iter().map(|(name, bound)| format!("{name}{}", bound.suffix()));
            write!(f, " {}", variables.format(", "))?;
        }
        Ok(())
    }
}
