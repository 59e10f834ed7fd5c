//! Types.

use lakegate_types::{Location, Result, error};

use super::Parser;
use crate::ast::{
    DataType, DataTypeKind, DateTimeKind, Ident, IntervalField, IntervalQualifier, RowTypeField, TypeParameter,
};
use crate::lexer::Kind;

impl Parser<'_> {
    pub(crate) fn data_type(&mut self) -> Result<DataType> {
        self.nested(|parser| {
            let location = parser.location();
            let mut data_type = DataType::new(parser.simple_type()?, location);
            while parser.eat("ARRAY") {
                if parser.is(0, "[") && parser.kind(1) == Kind::Integer {
                    return Err(error!(NotSupported, "Explicit array size not supported").at(parser.location()));
                }
                parser.deepen()?;
                data_type = DataType::new(named("array", vec![data_type], location), location);
            }
            Ok(data_type)
        })
    }

    fn simple_type(&mut self) -> Result<DataTypeKind> {
        let location = self.location();
        if !self.is_identifier(0) {
            return Err(self.expecting("<type>"));
        }
        if self.is_phrase(0, "ROW (") {
            self.advance();
            return self.parenthesized_list(Self::row_type_field).map(DataTypeKind::Row);
        }
        if self.is(0, "INTERVAL") && self.is_keyword::<IntervalField>(1) {
            self.advance();
            return self.interval_qualifier().map(DataTypeKind::Interval);
        }
        if self.is_phrase(0, "DOUBLE PRECISION") {
            self.position += 2;
            return Ok(named("double", Vec::new(), location));
        }
        if self.is_any(0, &["ARRAY", "MAP"]) && self.is(1, "<") {
            let is_map = self.is(0, "MAP");
            self.position += 2;
            let mut parameters = vec![self.data_type()?];
            if is_map {
                self.expect(",")?;
                parameters.push(self.data_type()?);
            }
            self.expect(">")?;
            return Ok(named(if is_map { "map" } else { "array" }, parameters, location));
        }
        if self.is_keyword::<DateTimeKind>(0) && !self.group_holds(1, ",") {
            let kind = self.keyword()?;
            let precision = self.is(0, "(").then(|| self.parenthesized(Self::type_parameter)).transpose()?;
            let with_time_zone = !self.eat("WITHOUT TIME ZONE") && self.eat("WITH TIME ZONE");
            return Ok(DataTypeKind::DateTime { kind, precision: precision.map(Box::new), with_time_zone });
        }
        let name = self.identifier()?;
        let parameters = if self.is(0, "(") { self.parenthesized_list(Self::type_parameter)? } else { Vec::new() };
        Ok(DataTypeKind::Named { name, parameters })
    }

    fn type_parameter(&mut self) -> Result<TypeParameter> {
        if self.kind(0) == Kind::Integer {
            return self.unsigned().map(TypeParameter::Number);
        }
        self.note_expected(0, "<integer>");
        self.data_type().map(TypeParameter::Type)
    }

    /// A type, with or without a name before it.
    pub(super) fn row_type_field(&mut self) -> Result<RowTypeField> {
        let two_word_type = self.is_phrase(0, "DOUBLE PRECISION")
            || (self.is(0, "INTERVAL") && self.is_keyword::<IntervalField>(1))
            || self.is_phrase(1, "WITHOUT TIME ZONE")
            || (self.is(1, "ARRAY") && !self.is_any(2, &["(", "<"]));
        let name = (self.is_identifier(1) && !two_word_type).then(|| self.identifier()).transpose()?;
        Ok(RowTypeField { name, data_type: self.data_type()? })
    }

    pub(super) fn interval_qualifier(&mut self) -> Result<IntervalQualifier> {
        use IntervalField::{Day, Hour, Minute, Month, Second, Year};

        let location = self.location();
        let from = self.keyword()?;
        let mut qualifier = IntervalQualifier { from, to: None, precision: None, fractional_precision: None };
        if self.eat("(") {
            qualifier.precision = Some(self.unsigned()?);
            if from == Second {
                qualifier.fractional_precision = self.after(",", Self::unsigned)?;
            }
            self.expect(")")?;
        }
        if self.is(0, "TO") && self.is_keyword::<IntervalField>(1) {
            self.advance();
            let to = self.keyword()?;
            if !matches!((from, to), (Year, Month) | (Day, Hour) | (Day | Hour, Minute) | (Day | Hour | Minute, Second))
            {
                return Err(error!(SyntaxError, "Invalid interval qualifier: {from} TO {to}").at(location));
            }
            qualifier.to = Some(to);
            if to == Second {
                qualifier.fractional_precision = self.precision()?;
            }
        }
        Ok(qualifier)
    }

    /// `(digits)`, or nothing.
    pub(super) fn precision(&mut self) -> Result<Option<u32>> {
        self.is(0, "(").then(|| self.parenthesized(Self::unsigned)).transpose()
    }
}

fn named(name: &str, parameters: Vec<DataType>, location: Location) -> DataTypeKind {
    DataTypeKind::Named {
        name: Ident { value: name.to_owned(), quoted: false, location },
        parameters: parameters.into_iter().map(TypeParameter::Type).collect(),
    }
}
