//! Fits one signature to a call's arguments.

use std::sync::Arc;

use lakegate_types::{Dialect, Result, Sketch, Type, error};

use super::Signature;
use super::pattern::{Container, Family, Number, Pattern};
use crate::{Argument, LambdaBody};

/// How often lambdas may widen the variables. A state such as `s -> ARRAY[s]` would never settle.
const MAX_ROUNDS: usize = 4;

/// A signature that fits a call.
pub(super) struct Binding<'a> {
    variables: Variables<'a>,
    /// The type that each argument, or lambda's body, must be coerced to.
    pub(super) arguments: Vec<Type>,
}

impl<'a> Binding<'a> {
    pub(super) fn new(
        signature: &'a Signature,
        arguments: &[Argument],
        lambda_body: LambdaBody<'_>,
        coerce: bool,
        dialect: Dialect,
    ) -> Result<Option<Self>> {
        if !signature.takes(arguments.len()) {
            return Ok(None);
        }
        let mut variables = Variables { signature, dialect, coerce, types: Vec::new(), numbers: Vec::new() };
        let pairs = || signature.expanded_parameters().zip(arguments);
        let values_fit = pairs().all(|pair| match pair {
            (Pattern::Lambda(parameters, _), Argument::Lambda(count)) => parameters.len() == *count,
            (pattern, Argument::Value(ty)) => variables.absorb(pattern, ty).is_some(),
            (_, Argument::Lambda(_)) => false,
        });
        if !values_fit {
            return Ok(None);
        }
        let mut types: Vec<_> = arguments.iter().map(|argument| value_type(argument).cloned()).collect();
        if types.contains(&None) && !variables.solve_lambdas(&mut types, lambda_body)? {
            return Ok(None);
        }
        let targets = signature.expanded_parameters().zip(types).map(|(pattern, actual)| {
            let actual = actual?;
            let target = variables.fill(pattern, &actual)?;
            // Trino does not convert a lambda's result.
            let is_value = !matches!(pattern, Pattern::Lambda(..));
            (variables.converts(&actual, &target) && (is_value || stored_alike(&actual, &target))).then_some(target)
        });
        Ok(targets.collect::<Option<_>>().map(|arguments| Self { variables, arguments }))
    }

    pub(super) fn signature(&self) -> &'a Signature {
        self.variables.signature
    }

    /// The position and parameter types of each lambda.
    pub(super) fn lambdas(&self) -> impl Iterator<Item = (usize, Vec<Type>)> {
        let parameters = self.signature().expanded_parameters().take(self.arguments.len());
        parameters.enumerate().filter_map(|(position, pattern)| match pattern {
            Pattern::Lambda(parameters, _) => Some((position, self.variables.fill_all(parameters)?)),
            _ => None,
        })
    }

    pub(super) fn result(&self) -> Result<Type> {
        let signature = self.signature();
        if let Some(rule) = signature.result_rule {
            return rule(&self.arguments, self.variables.dialect);
        }
        let result = self.variables.fill(&signature.result, &Type::Unknown);
        let determined = !matches!(&signature.result, Pattern::Sized(_, numbers) if numbers.is_empty());
        result.filter(|_| determined).ok_or_else(|| error!(GenericInternalError, "{signature} has no result type"))
    }
}

/// Whether the types differ only in what no kernel sees: the lengths of `varchar`s and the names of fields.
pub(super) fn stored_alike(left: &Type, right: &Type) -> bool {
    match (left, right) {
        (Type::Varchar(_), Type::Varchar(_)) => true,
        _ if left.is_nested() => left.children().into_iter().zip(right.children()).all(|(a, b)| stored_alike(a, b)),
        _ => left == right,
    }
}

pub(super) fn value_type(argument: &Argument) -> Option<&Type> {
    if let Argument::Value(ty) = argument { Some(ty) } else { None }
}

/// The vectors grow on demand, so that the many overloads that fail at once allocate nothing.
struct Variables<'a> {
    signature: &'a Signature,
    dialect: Dialect,
    coerce: bool,
    types: Vec<Option<Type>>,
    numbers: Vec<Option<u32>>,
}

impl Variables<'_> {
    fn converts(&self, from: &Type, to: &Type) -> bool {
        from == to || (self.coerce && self.dialect.can_coerce(from, to))
    }

    /// Analyses the lambdas until their parameters stop widening, and fills in their bodies' types.
    fn solve_lambdas(&mut self, types: &mut [Option<Type>], lambda_body: LambdaBody<'_>) -> Result<bool> {
        for _ in 0..MAX_ROUNDS {
            let before = (self.types.clone(), self.numbers.clone());
            for (position, (pattern, ty)) in self.signature.expanded_parameters().zip(&mut *types).enumerate() {
                let Pattern::Lambda(parameters, body) = pattern else { continue };
                let Some(parameters) = self.fill_all(parameters) else { continue };
                if self.absorb(body, ty.insert(lambda_body(position, &parameters)?)).is_none() {
                    return Ok(false);
                }
            }
            if self.types == before.0 && self.numbers == before.1 {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Widens the variables in `pattern` to hold `actual`, or fails if none could.
    fn absorb(&mut self, pattern: &Pattern, actual: &Type) -> Option<()> {
        match pattern {
            Pattern::Fixed(ty) => self.converts(actual, ty).then_some(()),
            Pattern::Any(bound) => bound.admits(actual).then_some(()),
            Pattern::Variable(index) => {
                self.types.resize(self.signature.type_variables.len(), None);
                let ty = match &self.types[*index] {
                    Some(known) => self.dialect.common_type(known, actual)?,
                    None => actual.clone(),
                };
                self.signature.type_variables[*index].1.admits(&ty).then(|| self.types[*index] = Some(ty))
            }
            Pattern::Sized(family, numbers) => {
                let mut ty = self.in_family(*family, actual)?;
                if let Some(known) = self.fill_sized(*family, numbers) {
                    ty = self.dialect.common_type(&known, &ty)?;
                }
                self.numbers.resize(self.signature.number_variables.len(), None);
                for (number, value) in numbers.iter().zip(Family::of(&ty)?.1) {
                    if let Number::Variable(index) = number {
                        self.numbers[*index] = self.numbers[*index].max(Some(value));
                    }
                }
                Some(())
            }
            Pattern::Nested(container, patterns) => {
                let children = children(*container, patterns.len(), actual)?;
                patterns.iter().zip(children).try_for_each(|(pattern, child)| self.absorb(pattern, child))
            }
            Pattern::Lambda(..) => None,
        }
    }

    fn in_family(&self, family: Family, actual: &Type) -> Option<Type> {
        match Family::of(actual) {
            Some((own, _)) if own == family => Some(actual.clone()),
            _ if self.coerce => self.dialect.coerce_to_base(actual, family.base_name()),
            _ => None,
        }
    }

    /// The type that `pattern` stands for, if its variables are known. Parts that name none follow `actual`.
    fn fill(&self, pattern: &Pattern, actual: &Type) -> Option<Type> {
        match pattern {
            Pattern::Fixed(ty) => Some(ty.clone()),
            Pattern::Any(_) => Some(actual.clone()),
            Pattern::Variable(index) => self.types.get(*index)?.clone(),
            Pattern::Sized(family, numbers) if numbers.is_empty() => self.in_family(*family, actual),
            Pattern::Sized(family, numbers) => self.fill_sized(*family, numbers),
            Pattern::Nested(container, patterns) => {
                let pairs = patterns.iter().zip(children(*container, patterns.len(), actual)?);
                let mut children = pairs.map(|(pattern, child)| self.fill(pattern, child));
                Some(match container {
                    Container::Array => Type::array(children.next()??),
                    Container::Map => Type::map(children.next()??, children.next()??),
                    Container::Row => Type::anonymous_row(children.collect::<Option<Vec<_>>>()?),
                    Container::QDigest => Type::Sketch(Sketch::QDigest(Arc::new(children.next()??))),
                })
            }
            Pattern::Lambda(_, body) => self.fill(body, actual),
        }
    }

    fn fill_all(&self, patterns: &[Pattern]) -> Option<Vec<Type>> {
        patterns.iter().map(|pattern| self.fill(pattern, &Type::Unknown)).collect()
    }

    fn fill_sized(&self, family: Family, numbers: &[Number]) -> Option<Type> {
        let value = |number: &Number| match number {
            Number::Fixed(number) => Some(*number),
            Number::Variable(index) => *self.numbers.get(*index)?,
        };
        Some(family.with([value(numbers.first()?)?, numbers.get(1).map_or(Some(0), value)?]))
    }
}

/// The types inside `actual`, if it is such a container. A bare `NULL` is one of NULLs.
fn children(container: Container, count: usize, actual: &Type) -> Option<Vec<&Type>> {
    let children = match (container, actual) {
        (_, Type::Unknown) => vec![actual; count],
        (Container::QDigest, Type::Sketch(Sketch::QDigest(element))) => vec![&**element],
        (Container::Array, Type::Array(_)) | (Container::Map, Type::Map(..)) | (Container::Row, Type::Row(_)) => {
            actual.children()
        }
        _ => return None,
    };
    (children.len() == count).then_some(children)
}
