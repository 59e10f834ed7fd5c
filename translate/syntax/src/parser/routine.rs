//! SQL routines.

use lakegate_types::{Result, error};

use super::{Parser, strip};
use crate::ast::{
    Control, ControlBranch, ControlKind, FunctionDefinition, RoutineBody, RoutineCharacteristic, RoutineParameter,
    RowTypeField, VariableDeclaration,
};
use crate::lexer::Kind;

impl Parser<'_> {
    pub(super) fn function_definition(&mut self) -> Result<FunctionDefinition> {
        let location = self.location();
        self.expect("FUNCTION")?;
        let name = self.qualified_name()?;
        let parameters = self.parenthesized_list_or_empty(|parser| {
            parser.row_type_field().map(|RowTypeField { name, data_type }| RoutineParameter { name, data_type })
        })?;
        self.expect("RETURNS")?;
        let returns = self.data_type()?;
        let mut characteristics = Vec::new();
        while let Some(characteristic) = self.eat_characteristic()? {
            characteristics.push(characteristic);
        }
        Ok(FunctionDefinition { name, parameters, returns, characteristics, body: self.routine_body()?, location })
    }

    fn eat_characteristic(&mut self) -> Result<Option<RoutineCharacteristic>> {
        Ok(Some(if self.eat("LANGUAGE") {
            RoutineCharacteristic::Language(self.identifier()?)
        } else if self.eat("DETERMINISTIC") {
            RoutineCharacteristic::Deterministic(true)
        } else if self.eat("NOT DETERMINISTIC") {
            RoutineCharacteristic::Deterministic(false)
        } else if self.eat("CALLED ON NULL INPUT") {
            RoutineCharacteristic::CalledOnNullInput(true)
        } else if self.eat("RETURNS NULL ON NULL INPUT") {
            RoutineCharacteristic::CalledOnNullInput(false)
        } else if self.eat("SECURITY") {
            RoutineCharacteristic::Security(self.keyword()?)
        } else if self.eat("COMMENT") {
            RoutineCharacteristic::Comment(self.string()?)
        } else if self.eat("WITH") {
            RoutineCharacteristic::Properties(self.parenthesized_list(Self::property)?)
        } else {
            return Ok(None);
        }))
    }

    fn routine_body(&mut self) -> Result<RoutineBody> {
        if !self.eat("AS") {
            let body = self.control()?;
            return match body.kind {
                ControlKind::Return(_) | ControlKind::Block { .. } => Ok(RoutineBody::Sql(body)),
                _ => Err(error!(SyntaxError, "Function body must start with RETURN or BEGIN").at(body.location)),
            };
        }
        if self.kind(0) != Kind::DollarString {
            return Err(self.expecting("$$"));
        }
        let token = self.advance();
        let text = strip(token.text, 2, 2);
        match text.strip_prefix("\r\n").or_else(|| text.strip_prefix(['\r', '\n'])) {
            Some(source) => Ok(RoutineBody::External(source.to_owned())),
            None => Err(error!(SyntaxError, "Function definition must start with a newline after opening quotes")
                .at(token.location)),
        }
    }

    fn control(&mut self) -> Result<Control> {
        let location = self.location();
        Ok(Control::new(self.nested(Self::control_kind)?, location))
    }

    fn control_kind(&mut self) -> Result<ControlKind> {
        if self.is(1, ":") {
            return self.control_loop();
        }
        Ok(if self.eat("RETURN") {
            ControlKind::Return(self.value()?)
        } else if self.eat("SET") {
            let variable = self.identifier()?;
            self.expect("=")?;
            ControlKind::Set { variable, value: self.expression()? }
        } else if self.eat("CASE") {
            let operand = (!self.is(0, "WHEN")).then(|| self.expression()).transpose()?;
            self.expect("WHEN")?;
            let (branches, otherwise) = self.control_branches("WHEN", "END CASE")?;
            ControlKind::Case { operand, branches, otherwise }
        } else if self.eat("IF") {
            let (branches, otherwise) = self.control_branches("ELSEIF", "END IF")?;
            ControlKind::If { branches, otherwise }
        } else if self.eat("ITERATE") {
            ControlKind::Iterate(self.identifier()?)
        } else if self.eat("LEAVE") {
            ControlKind::Leave(self.identifier()?)
        } else if self.eat("BEGIN") {
            self.block()?
        } else {
            self.control_loop()?
        })
    }

    /// Branches separated by `separator`, an optional ELSE, and `end`.
    fn control_branches(
        &mut self,
        separator: &'static str,
        end: &'static str,
    ) -> Result<(Vec<ControlBranch>, Vec<Control>)> {
        let mut branches = Vec::new();
        while branches.is_empty() || self.eat(separator) {
            let condition = self.expression()?;
            self.expect("THEN")?;
            branches.push(ControlBranch { condition, body: self.controls()? });
        }
        let otherwise = self.after("ELSE", Self::controls)?.unwrap_or_default();
        self.expect(end)?;
        Ok((branches, otherwise))
    }

    fn block(&mut self) -> Result<ControlKind> {
        let mut variables = Vec::new();
        while !self.is(1, ":") && self.eat("DECLARE") {
            let (names, data_type) = (self.list(Self::identifier)?, self.data_type()?);
            variables.push(VariableDeclaration { names, data_type, default: self.after("DEFAULT", Self::value)? });
            self.expect(";")?;
        }
        let body = if self.is(0, "END") { Vec::new() } else { self.controls()? };
        self.expect("END")?;
        Ok(ControlKind::Block { variables, body })
    }

    fn control_loop(&mut self) -> Result<ControlKind> {
        let label = self.is(1, ":").then(|| self.identifier()).transpose()?;
        if label.is_some() {
            self.advance();
        }
        let (kind, end) = if self.eat("LOOP") {
            (ControlKind::Loop { label, body: self.controls()? }, "END LOOP")
        } else if self.eat("WHILE") {
            let condition = self.expression()?;
            self.expect("DO")?;
            (ControlKind::While { label, condition, body: self.controls()? }, "END WHILE")
        } else {
            self.expect("REPEAT")?;
            let body = self.controls()?;
            self.expect("UNTIL")?;
            (ControlKind::Repeat { label, body, until: self.expression()? }, "END REPEAT")
        };
        self.expect(end)?;
        Ok(kind)
    }

    /// One or more statements, each ended by a semicolon.
    fn controls(&mut self) -> Result<Vec<Control>> {
        let mut controls = Vec::new();
        while controls.is_empty() || self.is(1, ":") || !self.is_any(0, &["END", "WHEN", "ELSE", "ELSEIF", "UNTIL"]) {
            controls.push(self.control()?);
            self.expect(";")?;
        }
        Ok(controls)
    }
}
