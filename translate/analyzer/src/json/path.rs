//! A path with its input and parameters, and the checks that need no data.

use lakegate_json::path::{self, Node, Predicate, Step};
use lakegate_plan::{Expr, with_stack};
use lakegate_syntax::ast::JsonPathInvocation;
use lakegate_types::{Result, Type, Value, bail, error};

use super::Operand;
use crate::analyzer::Analyzer;
use crate::data_type::is_datetime;
use crate::expr::row;
use crate::scope::Scope;

/// The arguments that every function of a path starts with.
pub(super) struct Invocation {
    input: Expr,
    path: Expr,
    parameters: Expr,
    /// The type of the path's items, where the path alone decides it.
    pub(super) item_type: Option<Type>,
}

impl Invocation {
    pub(super) fn arguments(self, fails_on_empty: bool, fails_on_error: bool) -> Vec<Expr> {
        vec![self.input, self.path, self.parameters, Expr::boolean(fails_on_empty), Expr::boolean(fails_on_error)]
    }
}

pub(super) fn varchar(text: &str) -> Expr {
    Expr::literal(Value::text(text), Type::VARCHAR)
}

/// The step of a path that leads to the member with this key.
pub(super) fn member(key: &str) -> String {
    format!(".\"{}\"", key.replace('"', "\"\""))
}

impl<'a> Analyzer<'a> {
    pub(super) fn json_invocation(&mut self, written: &'a JsonPathInvocation, scope: &Scope<'a>) -> Result<Invocation> {
        let input = self.json_text(&written.input, scope)?;
        let mut parameters: Vec<(String, Expr)> = Vec::new();
        for (value, ident) in &written.passing {
            let name = ident.canonical();
            if parameters.iter().any(|(known, _)| *known == name) {
                fail!(ident.location, DuplicateParameterName, "{name} JSON path parameter is specified more than once")
            }
            let value = match self.json_operand(value, is_datetime, scope)? {
                Operand::Json(text) => row([(None, text)].into_iter()),
                Operand::Scalar(value) => value,
            };
            parameters.push((name, value));
        }
        self.json_path(input, &written.path, parameters).map_err(|error| error.at(written.path_location))
    }

    pub(super) fn json_path(&self, input: Expr, text: &str, parameters: Vec<(String, Expr)>) -> Result<Invocation> {
        let path = path::parse(text)?;
        let is_passed = |test: &dyn Fn(&str) -> bool| parameters.iter().any(|(name, _)| test(name));
        if let Some(missing) = path.variables.iter().find(|variable| !is_passed(&|name| name == *variable)) {
            let hint = match is_passed(&|name| name.eq_ignore_ascii_case(missing)) {
                true => format!(". Quote \"{missing}\" in the PASSING clause to keep its case"),
                false => String::new(),
            };
            bail!(InvalidPath, "No value is passed for the JSON path parameter {missing}{hint}")
        }
        for pattern in &path.patterns {
            let tried =
                self.context.functions.evaluate(&self.call("regexp_like", vec![varchar(""), varchar(pattern)])?);
            tried.map_err(|error| error!(InvalidPath, "Invalid like_regex pattern: {}", error.message()))?;
        }
        let parameters = match parameters.is_empty() {
            true => Expr::null(Type::Boolean),
            false => row(parameters.into_iter().map(|(name, value)| (Some(name), value))),
        };
        Ok(Invocation { input, path: varchar(text), parameters, item_type: self.item_type(&path.root)? })
    }

    fn item_type(&self, node: &Node) -> Result<Option<Type>> {
        with_stack(|| match node {
            Node::Context | Node::Current | Node::Variable(_) | Node::Literal(Type::Unknown, _) => Ok(None),
            Node::Last => Ok(Some(Type::Integer)),
            Node::Literal(ty, _) => Ok(Some(ty.clone())),
            Node::Arithmetic(name, operands) => {
                let types = self.item_type(&operands[0])?.zip(self.item_type(&operands[1])?);
                types.map(|(left, right)| self.path_operator(name, &[left, right])).transpose()
            }
            Node::Step(base, step) => self.step_type(self.item_type(base)?, step),
        })
    }

    fn path_operator(&self, name: &str, operands: &[Type]) -> Result<Type> {
        let call = self.call(name, operands.iter().cloned().map(Expr::null).collect()).map_err(|_| {
            let types: Vec<_> = operands.iter().map(Type::to_string).collect();
            error!(InvalidPath, "A JSON path cannot {} {}", name.replace('$', ""), types.join(" and "))
        })?;
        Ok(call.ty.clone())
    }

    fn step_type(&self, base: Option<Type>, step: &Step) -> Result<Option<Type>> {
        let is_text = |ty: &Type| matches!(ty, Type::Varchar(_));
        Ok(match (step, base) {
            (Step::Numeric(name), Some(ty)) => Some(self.path_operator(name, &[ty])?),
            (Step::Plus, Some(ty)) if !ty.is_numeric() => bail!(InvalidPath, "A JSON path cannot apply + to {ty}"),
            (Step::Double, Some(ty)) if !ty.is_numeric() && !is_text(&ty) => {
                bail!(InvalidPath, "A JSON path cannot apply double() to {ty}")
            }
            (Step::Datetime(_), Some(ty)) if !is_text(&ty) => {
                bail!(InvalidPath, "A JSON path cannot apply datetime() to {ty}")
            }
            (Step::Plus, base) => base,
            (Step::Filter(predicate), base) => self.verify_predicate(predicate).map(|()| base)?,
            (Step::Elements(subscripts), _) => {
                let mut bounds = subscripts.iter().flat_map(|(from, to)| [from].into_iter().chain(to));
                bounds.try_for_each(|bound| self.item_type(bound).map(drop)).map(|()| None)?
            }
            (Step::Double, _) => Some(Type::Double),
            (Step::Datetime(Some(template)), _) => Some(template.ty.clone()),
            (Step::Size, _) => Some(Type::Integer),
            (Step::Type, _) => Some(Type::VARCHAR),
            _ => None,
        })
    }

    fn verify_predicate(&self, predicate: &Predicate) -> Result<()> {
        with_stack(|| match predicate {
            Predicate::Compare(_, left, right) | Predicate::StartsWith(left, right) => {
                self.item_type(left).and_then(|_| self.item_type(right)).map(drop)
            }
            Predicate::Matches(node, _) | Predicate::Exists(node) => self.item_type(node).map(drop),
            Predicate::IsUnknown(inner) | Predicate::Not(inner) => self.verify_predicate(inner),
            Predicate::And(terms) | Predicate::Or(terms) => {
                terms.iter().try_for_each(|term| self.verify_predicate(term))
            }
        })
    }
}
