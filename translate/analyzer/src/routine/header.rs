//! All of a routine's declaration but its body.

use std::collections::HashSet;
use std::mem::discriminant;

use lakegate_plan::Column;
use lakegate_plan::signature::Signature;
use lakegate_syntax::ast::{Control, FunctionDefinition, RoutineBody, RoutineCharacteristic as Characteristic};
use lakegate_types::{Result, Type, bail};

use crate::analyzer::Analyzer;
use crate::data_type::expected_type;

pub(super) struct Header {
    /// In lower case.
    pub(super) name: String,
    /// Named as they were written.
    pub(super) parameters: Vec<Column>,
    pub(super) result: Type,
    pub(super) signature: Signature,
    pub(super) deterministic: bool,
    pub(super) called_on_null_input: bool,
}

impl<'a> Analyzer<'a> {
    pub(super) fn routine_header(&mut self, definition: &'a FunctionDefinition) -> Result<(Header, &'a Control)> {
        let [name] = definition.name.parts.as_slice() else {
            bail!(SyntaxError, "Inline function names cannot be qualified: {}", definition.name.normalized().join("."))
        };
        let characteristics = &definition.characteristics;
        verify_characteristics(characteristics)?;
        let statement = sql_body(definition)?;
        let name = name.normalized();
        if name.contains(['@', '$']) {
            bail!(NotSupported, "Function name cannot contain '@' or '$'")
        }
        let (mut parameters, mut names) = (Vec::new(), HashSet::new());
        for parameter in &definition.parameters {
            let Some(name) = &parameter.name else { bail!(InvalidArguments, "Function parameters must have a name") };
            if !names.insert(name.normalized()) {
                fail!(name.location, InvalidArguments, "Duplicate function parameter name: {}", name.normalized())
            }
            parameters.push(self.ids.column(name.value.as_str(), expected_type(&parameter.data_type)?));
        }
        let result = expected_type(&definition.returns)?;
        let header = Header {
            signature: Signature::fixed(&name, parameters.iter().map(|column| column.ty.clone()), result.clone()),
            deterministic: !characteristics.contains(&Characteristic::Deterministic(false)),
            called_on_null_input: !characteristics.contains(&Characteristic::CalledOnNullInput(false)),
            name,
            parameters,
            result,
        };
        Ok((header, statement))
    }
}

fn verify_characteristics(characteristics: &[Characteristic]) -> Result<()> {
    let mut seen = HashSet::new();
    for characteristic in characteristics {
        let clause = match characteristic {
            Characteristic::Security(_) => bail!(NotSupported, "Security mode not supported for inline functions"),
            Characteristic::Language(_) => "language",
            Characteristic::Deterministic(_) => "deterministic",
            Characteristic::CalledOnNullInput(_) => "null-call",
            Characteristic::Comment(_) => "comment",
            Characteristic::Properties(_) => "properties",
        };
        if !seen.insert(discriminant(characteristic)) {
            bail!(SyntaxError, "Multiple {clause} clauses specified")
        }
    }
    Ok(())
}

fn sql_body(definition: &FunctionDefinition) -> Result<&Control> {
    let other_language = definition.characteristics.iter().find_map(|characteristic| match characteristic {
        Characteristic::Language(language) if language.normalized() != "sql" => Some(language),
        _ => None,
    });
    match (&definition.body, other_language) {
        (RoutineBody::Sql(_), None)
            if definition.characteristics.iter().any(|one| matches!(one, Characteristic::Properties(_))) =>
        {
            bail!(InvalidFunctionProperty, "Function language 'SQL' does not support properties")
        }
        (RoutineBody::Sql(statement), None) => Ok(statement),
        (RoutineBody::Sql(statement), Some(_)) => {
            fail!(statement.location, SyntaxError, "Only functions using language 'SQL' may be defined using SQL")
        }
        (RoutineBody::External(_), None) => {
            bail!(SyntaxError, "Functions using language 'SQL' must be defined using SQL")
        }
        (RoutineBody::External(_), Some(language)) => {
            fail!(language.location, NotSupported, "Unsupported function language: {}", language.canonical())
        }
    }
}
