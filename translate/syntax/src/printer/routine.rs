//! SQL routines.

use std::fmt::{Display, from_fn};

use super::expr::value;
use super::{clause, enclosed, flag, joined, list, prefix, string};
use crate::ast::{
    Control, ControlBranch, ControlKind, FunctionDefinition, RoutineBody, RoutineCharacteristic, RoutineParameter,
    VariableDeclaration,
};

display!(FunctionDefinition, |function, f| {
    write!(f, "FUNCTION {}({}) RETURNS {} ", function.name, list(&function.parameters), function.returns)?;
    enclosed("", &function.characteristics, " ", " ").fmt(f)?;
    match &function.body {
        RoutineBody::Sql(body) => body.fmt(f),
        RoutineBody::External(source) => write!(f, "AS $$\n{source}$$"),
    }
});

display!(RoutineParameter, |parameter, f| write!(f, "{}{}", prefix(&parameter.name, " "), parameter.data_type));

display!(RoutineCharacteristic, |characteristic, f| match characteristic {
    RoutineCharacteristic::Language(language) => write!(f, "LANGUAGE {language}"),
    RoutineCharacteristic::Deterministic(is) => write!(f, "{}DETERMINISTIC", flag(!is, "NOT ")),
    RoutineCharacteristic::CalledOnNullInput(true) => f.write_str("CALLED ON NULL INPUT"),
    RoutineCharacteristic::CalledOnNullInput(false) => f.write_str("RETURNS NULL ON NULL INPUT"),
    RoutineCharacteristic::Security(security) => write!(f, "SECURITY {security}"),
    RoutineCharacteristic::Comment(comment) => write!(f, "COMMENT {}", string(comment)),
    RoutineCharacteristic::Properties(properties) => write!(f, "WITH ({})", list(properties)),
});

/// Each item with a space before it and a semicolon after it.
fn terminated<T: Display>(items: &[T]) -> impl Display {
    enclosed(" ", items, "; ", ";")
}

fn else_branch(body: &[Control]) -> impl Display {
    from_fn(move |f| write!(f, "{}{}", flag(!body.is_empty(), " ELSE"), terminated(body)))
}

display!(Control, |control, f| match &control.kind {
    ControlKind::Return(result) => write!(f, "RETURN {}", value(result)),
    ControlKind::Set { variable, value } => write!(f, "SET {variable} = {value}"),
    ControlKind::Case { operand, branches, otherwise } => {
        write!(f, "CASE {}WHEN {}{} END CASE", prefix(operand, " "), joined(branches, " WHEN "), else_branch(otherwise))
    }
    ControlKind::If { branches, otherwise } => {
        write!(f, "IF {}{} END IF", joined(branches, " ELSEIF "), else_branch(otherwise))
    }
    ControlKind::Iterate(label) => write!(f, "ITERATE {label}"),
    ControlKind::Leave(label) => write!(f, "LEAVE {label}"),
    ControlKind::Block { variables, body } => write!(f, "BEGIN{}{} END", terminated(variables), terminated(body)),
    ControlKind::Loop { label, body } => write!(f, "{}LOOP{} END LOOP", prefix(label, ": "), terminated(body)),
    ControlKind::While { label, condition, body } => {
        write!(f, "{}WHILE {condition} DO{} END WHILE", prefix(label, ": "), terminated(body))
    }
    ControlKind::Repeat { label, body, until } => {
        write!(f, "{}REPEAT{} UNTIL {until} END REPEAT", prefix(label, ": "), terminated(body))
    }
});

display!(ControlBranch, |branch, f| write!(f, "{} THEN{}", branch.condition, terminated(&branch.body)));

display!(VariableDeclaration, |variable, f| {
    let default = clause(" DEFAULT ", variable.default.iter().map(value));
    write!(f, "DECLARE {} {}{default}", list(&variable.names), variable.data_type)
});
