//! Arguments passed by name. Only routines have named parameters: Trino's built-in functions have none.

use itertools::Itertools;
use lakegate_plan::Column;
use lakegate_syntax::ast;
use lakegate_types::{Result, bail};

/// The arguments in the order of the first overload's parameters that their names fit. Names match as written.
pub(crate) fn argument_order<'a>(
    arguments: &'a [ast::Argument],
    overloads: &[&[Column]],
    function: &str,
) -> Result<Vec<&'a ast::Expr>> {
    let mut values = arguments.iter().map_while(|one| one.name.is_none().then_some(&one.value)).collect_vec();
    let mut named = Vec::new();
    for argument in arguments.iter().skip(values.len()) {
        let Some(name) = &argument.name else {
            fail!(
                argument.value.location,
                InvalidFunctionArgument,
                "Positional arguments cannot follow named arguments"
            )
        };
        named.push((name, &argument.value));
    }
    if named.is_empty() {
        return Ok(values);
    }
    if let Some((name, _)) = named.iter().duplicates_by(|(name, _)| &name.value).next() {
        fail!(name.location, InvalidFunctionArgument, "Duplicate named argument: {}", name.value)
    }
    let value_of =
        |parameter: &Column| named.iter().find(|(name, _)| name.value == *parameter.name).map(|found| found.1);
    for parameters in overloads.iter().filter(|parameters| parameters.len() == arguments.len()) {
        if let Some(rest) = parameters.iter().skip(values.len()).map(value_of).collect::<Option<Vec<_>>>() {
            values.extend(rest);
            return Ok(values);
        }
    }
    for (name, _) in named {
        let position = |parameters: &&[Column]| parameters.iter().position(|parameter| *parameter.name == name.value);
        match overloads.iter().filter_map(position).min() {
            None => fail!(name.location, InvalidFunctionArgument, "No argument named {} for {function}", name.value),
            Some(position) if position < values.len() => fail!(
                name.location,
                InvalidFunctionArgument,
                "Named argument {} for {function} is already supplied positionally",
                name.value
            ),
            Some(_) => {}
        }
    }
    bail!(InvalidFunctionArgument, "No overload of {function} accepts the given named arguments")
}
