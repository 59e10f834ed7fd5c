//! The syntax of SQL/JSON paths. Analysis checks a path, and the function that gets its text runs it.

mod lexer;
mod parser;
mod pattern;
mod template;

use lakegate_plan::Comparison;
use lakegate_types::{Type, Value};

pub use parser::parse;
pub use template::Template;

#[derive(Debug)]
pub struct Path {
    /// A lax path unwraps arrays, and ignores what is missing.
    pub is_lax: bool,
    pub root: Node,
    /// What [`Node::Variable`] refers to.
    pub variables: Vec<String>,
    /// What [`Predicate::Matches`] refers to, in the syntax of `regexp_like`.
    pub patterns: Vec<String>,
}

/// Yields a sequence of items.
#[derive(Debug)]
pub enum Node {
    /// `$`.
    Context,
    /// `@`.
    Current,
    Last,
    Variable(usize),
    /// JSON's null is [`Value::Null`].
    Literal(Type, Value),
    /// With the name of the SQL operator.
    Arithmetic(&'static str, Box<[Node; 2]>),
    Step(Box<Node>, Step),
}

/// What is done to each item of a sequence.
#[derive(Debug)]
pub enum Step {
    Member(String),
    AllMembers,
    Descendants(String),
    /// Each is an index, or the first and last of a range.
    Elements(Vec<(Node, Option<Node>)>),
    AllElements,
    Filter(Box<Predicate>),
    Plus,
    /// The name of a SQL function from a number to a number.
    Numeric(&'static str),
    Double,
    Datetime(Option<Template>),
    KeyValue,
    Size,
    Type,
}

#[derive(Debug)]
pub enum Predicate {
    Compare(Comparison, Node, Node),
    StartsWith(Node, Node),
    Matches(Node, usize),
    Exists(Node),
    IsUnknown(Box<Predicate>),
    Not(Box<Predicate>),
    And(Vec<Predicate>),
    Or(Vec<Predicate>),
}
