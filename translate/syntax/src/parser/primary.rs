//! The operands of operators, with their subscripts, fields and methods.

use lakegate_types::{Result, error};

use super::Parser;
use super::lookahead::Content;
use crate::ast::{
    AliasedExpr, ComparisonOperator, CurrentValue, Expr, ExprKind, ExtractField, FunctionCall, Ident, Keywords,
    Literal, Predicate, ProcessingMode, TrimSide, When,
};
use crate::lexer::{Kind, is_reserved};

impl Parser<'_> {
    pub(super) fn postfixed(&mut self) -> Result<Expr> {
        let location = self.location();
        let mut expr = self.primary()?;
        loop {
            // `.*` belongs to a select item.
            if !self.is_any(0, &[".", "["]) || (self.is(0, ".") && self.is(1, "*")) {
                return Ok(expr);
            }
            expr = Expr::new(self.postfix(Box::new(expr))?, location);
            self.deepen()?;
        }
    }

    fn postfix(&mut self, base: Box<Expr>) -> Result<ExprKind> {
        if self.eat("[ * ]") {
            return Ok(ExprKind::WildcardSubscript(base));
        }
        if self.eat("[") {
            let index = Box::new(self.nested_value()?);
            self.expect("]")?;
            return Ok(ExprKind::Subscript { base, index });
        }
        self.expect(".")?;
        if self.is(1, "(") {
            return Ok(ExprKind::MethodCall {
                receiver: base,
                method: self.method_name()?,
                arguments: self.arguments()?,
            });
        }
        if !self.is_string(0) {
            return Ok(ExprKind::Dereference { base, field: self.identifier()? });
        }
        let (location, value) = (self.location(), self.string()?);
        if value.is_empty() {
            return Err(error!(SyntaxError, "Zero-length delimited identifier not allowed").at(location));
        }
        Ok(ExprKind::Dereference { base, field: Ident { value, quoted: true, location } })
    }

    fn primary(&mut self) -> Result<Expr> {
        let location = self.location();
        let kind = if let Some(literal) = self.eat_literal()? {
            ExprKind::Literal(literal)
        } else if self.is_identifier(0) {
            self.identifier_form()?
        } else if self.kind(0) == Kind::Reserved {
            self.reserved_form()?
        } else if self.is(0, "?") {
            self.parameter()
        } else if self.is(0, "[") {
            self.array()?
        } else if !self.is(0, "(") {
            return Err(self.expecting("<expression>"));
        } else if self.is(self.past_group(0), "->") {
            let parameters = self.parenthesized_list_or_empty(Self::identifier)?;
            self.lambda(parameters)?
        } else if self.content(0) == Content::Query {
            ExprKind::Subquery(self.subquery()?)
        } else {
            match <[Expr; 1]>::try_from(self.parenthesized_list(Self::expression)?) {
                Ok([only]) => return Ok(only),
                Err(fields) => {
                    ExprKind::Row(fields.into_iter().map(|expr| AliasedExpr { expr, alias: None }).collect())
                }
            }
        };
        Ok(Expr::new(kind, location))
    }

    pub(super) fn parameter(&mut self) -> ExprKind {
        self.advance();
        self.parameters += 1;
        ExprKind::Parameter(self.parameters - 1)
    }

    fn array(&mut self) -> Result<ExprKind> {
        if self.eat("[ ]") {
            return Ok(ExprKind::Array(Vec::new()));
        }
        let elements = self.list_after("[", Self::expression)?;
        self.expect("]")?;
        Ok(ExprKind::Array(elements))
    }

    fn lambda(&mut self, parameters: Vec<Ident>) -> Result<ExprKind> {
        self.expect("->")?;
        Ok(ExprKind::Lambda { parameters, body: self.boxed_expression()? })
    }

    /// What starts with an identifier or a non-reserved word.
    fn identifier_form(&mut self) -> Result<ExprKind> {
        if self.is(0, "ARRAY") && self.is(1, "[") {
            self.advance();
            return self.array();
        }
        if self.is(1, "(")
            && let Some(special) = self.eat_special_call()?
        {
            return Ok(special);
        }
        let has_mode = self.is_identifier(1) && self.is_keyword::<ProcessingMode>(0);
        let after_name = self.past_identifiers(0, ".");
        if self.is(after_name, "(") || (has_mode && self.is(self.past_identifiers(1, "."), "(")) {
            return self.function_call(has_mode);
        }
        if self.is(after_name, "::") {
            let type_name = self.qualified_name()?;
            self.advance();
            return Ok(ExprKind::StaticMethodCall {
                type_name,
                method: self.method_name()?,
                arguments: self.arguments()?,
            });
        }
        let name = self.identifier()?;
        if self.is(0, "->") {
            return self.lambda(vec![name]);
        }
        Ok(match self.eat_over()? {
            Some(window) => ExprKind::WindowMeasure { name, window: Box::new(window) },
            None => ExprKind::Identifier(name),
        })
    }

    /// A non-reserved word with a syntax of its own inside the parentheses that follow.
    fn eat_special_call(&mut self) -> Result<Option<ExprKind>> {
        let kind = if self.is(0, "ROW") && !self.is(2, ")") {
            self.advance();
            ExprKind::Row(self.parenthesized_list(Self::aliased_expression)?)
        } else if self.is(0, "UNIQUE") && self.content(1) != Content::Other {
            self.advance();
            ExprKind::Unique(self.subquery()?)
        } else if self.is(0, "TRY_CAST") && self.group_holds(1, "AS") {
            self.inside(|parser| parser.cast(true))?
        } else if self.is(0, "POSITION") && self.group_holds(1, "IN") {
            self.inside(Self::position)?
        } else if self.is(0, "SUBSTRING") && self.group_holds(1, "FROM") {
            self.worded_call("substr", &["FROM"])?
        } else if self.is(0, "OVERLAY") && self.group_holds(1, "FROM") {
            self.worded_call("overlay", &["PLACING", "FROM"])?
        } else {
            return Ok(None);
        };
        Ok(Some(kind))
    }

    fn reserved_form(&mut self) -> Result<ExprKind> {
        match self.peek(0).text.to_ascii_uppercase().as_str() {
            "CASE" => self.case(),
            "CAST" => self.inside(|parser| parser.cast(false)),
            "EXISTS" => self.inside(|parser| Ok(ExprKind::Exists(Box::new(parser.query()?)))),
            "EXTRACT" => self.inside(Self::extract),
            "GROUPING" => self.grouping(),
            "JSON_ARRAY" => self.inside(Self::json_array),
            "JSON_EXISTS" => self.inside(Self::json_exists),
            "JSON_OBJECT" => self.inside(Self::json_object),
            "JSON_QUERY" => self.inside(Self::json_query),
            "JSON_VALUE" => self.inside(Self::json_value),
            "LISTAGG" => self.listagg(),
            "NORMALIZE" => self.normalize(),
            "TRIM" => self.trim(),
            _ if self.is_keyword::<CurrentValue>(0) => self.current(),
            _ => Err(self.expecting("<expression>")),
        }
    }

    /// Passes the word at the cursor, and reads what its parentheses hold.
    fn inside(&mut self, rule: fn(&mut Self) -> Result<ExprKind>) -> Result<ExprKind> {
        self.advance();
        self.parenthesized(rule)
    }

    fn current(&mut self) -> Result<ExprKind> {
        use CurrentValue::{LocalTime, LocalTimestamp, Time, Timestamp};

        let value = self.keyword()?;
        let has_precision = matches!(value, Time | Timestamp | LocalTime | LocalTimestamp);
        Ok(ExprKind::Current { value, precision: if has_precision { self.precision()? } else { None } })
    }

    fn case(&mut self) -> Result<ExprKind> {
        self.advance();
        let kind = if self.is(0, "WHEN") {
            let branches = self.branches(Self::expression)?;
            ExprKind::SearchedCase { branches, otherwise: self.after("ELSE", Self::boxed_expression)? }
        } else {
            let (operand, branches) = (self.boxed_expression()?, self.branches(Self::case_test)?);
            ExprKind::SimpleCase { operand, branches, otherwise: self.after("ELSE", Self::boxed_expression)? }
        };
        self.expect("END")?;
        Ok(kind)
    }

    fn case_test(&mut self) -> Result<Predicate> {
        match self.nested(Self::eat_predicate)? {
            Some(predicate) => Ok(predicate),
            None => Ok(Predicate::Comparison { operator: ComparisonOperator::Equal, right: self.expression()? }),
        }
    }

    fn branches<C>(&mut self, condition: fn(&mut Self) -> Result<C>) -> Result<Vec<When<C>>> {
        let mut branches = Vec::new();
        loop {
            let location = self.location();
            if !self.eat("WHEN") {
                return if branches.is_empty() { Err(self.mismatch()) } else { Ok(branches) };
            }
            let condition = condition(self)?;
            self.expect("THEN")?;
            branches.push(When { condition, result: self.expression()?, location });
        }
    }

    fn cast(&mut self, safe: bool) -> Result<ExprKind> {
        let value = self.boxed_expression()?;
        self.expect("AS")?;
        Ok(ExprKind::Cast { value, data_type: Box::new(self.data_type()?), safe })
    }

    fn extract(&mut self) -> Result<ExprKind> {
        let Some(field) = self.eat_keyword() else {
            let name = self.identifier()?;
            let valid: Vec<&str> = ExtractField::SPELLINGS.iter().map(|(spelling, _)| *spelling).collect();
            let valid = valid.join(", ");
            return Err(
                error!(SyntaxError, "Invalid EXTRACT field {name}, valid fields are: {valid}").at(name.location)
            );
        };
        self.expect("FROM")?;
        Ok(ExprKind::Extract { field, value: Box::new(self.nested_value()?) })
    }

    fn position(&mut self) -> Result<ExprKind> {
        let substring = Box::new(self.nested_value()?);
        self.expect("IN")?;
        Ok(ExprKind::Position { substring, string: Box::new(self.nested_value()?) })
    }

    fn grouping(&mut self) -> Result<ExprKind> {
        self.advance();
        self.parenthesized_list(Self::column_reference).map(ExprKind::Grouping)
    }

    pub(super) fn column_reference(&mut self) -> Result<Expr> {
        self.chain(|parser| {
            let location = parser.location();
            let mut column = Expr::new(ExprKind::Identifier(parser.identifier()?), location);
            while let Some(field) = parser.after(".", Self::identifier)? {
                parser.deepen()?;
                column = Expr::new(ExprKind::Dereference { base: Box::new(column), field }, location);
            }
            Ok(column)
        })
    }

    /// Passes the word at the cursor, and gives the name of the function that it stands for.
    fn function_name(&mut self, name: &str) -> Ident {
        Ident { value: name.to_owned(), quoted: is_reserved(name), location: self.advance().location }
    }

    /// A call whose arguments are separated by `words`, and then by an optional FOR.
    fn worded_call(&mut self, function: &str, words: &[&'static str]) -> Result<ExprKind> {
        let name = self.function_name(function);
        self.expect("(")?;
        let mut arguments = vec![self.nested_value()?];
        for word in words {
            self.expect(word)?;
            arguments.push(self.nested_value()?);
        }
        arguments.extend(self.after("FOR", Self::nested_value)?);
        self.expect(")")?;
        Ok(call(name, arguments))
    }

    fn normalize(&mut self) -> Result<ExprKind> {
        let name = self.function_name("normalize");
        self.expect("(")?;
        let value = self.nested_value()?;
        let form = if self.eat(",") {
            ["NFC", "NFD", "NFKC", "NFKD"].into_iter().find(|form| self.eat(form)).ok_or_else(|| self.mismatch())?
        } else {
            "NFC"
        };
        self.expect(")")?;
        let form = Expr::new(ExprKind::Literal(Literal::String(form.to_owned())), name.location);
        Ok(call(name, vec![value, form]))
    }

    fn trim(&mut self) -> Result<ExprKind> {
        let name = self.function_name("trim");
        let has_from = self.group_holds(0, "FROM");
        self.expect("(")?;
        let kind = if has_from {
            let has_side = self.is(1, "FROM") || self.starts_expression(1);
            let side = if has_side { self.eat_keyword() } else { None };
            let characters = (!self.is(0, "FROM")).then(|| self.nested_value()).transpose()?.map(Box::new);
            if side.is_none() && characters.is_none() {
                let message = "The 'trim' function must have specification, char or both arguments when it takes FROM";
                return Err(error!(SyntaxError, "{message}").at(name.location));
            }
            self.expect("FROM")?;
            ExprKind::Trim { side: side.unwrap_or(TrimSide::Both), characters, source: Box::new(self.nested_value()?) }
        } else {
            let source = self.nested_value()?;
            match self.after(",", Self::nested_value)? {
                Some(characters) => call(name, vec![source, characters]),
                None => ExprKind::Trim { side: TrimSide::Both, characters: None, source: Box::new(source) },
            }
        };
        self.expect(")")?;
        Ok(kind)
    }
}

fn call(name: Ident, arguments: Vec<Expr>) -> ExprKind {
    ExprKind::Function(Box::new(FunctionCall::new(name.into(), arguments)))
}
