//! Function calls and their clauses.

use lakegate_types::{Result, bail};

use super::Parser;
use crate::ast::{Argument, Expr, ExprKind, FunctionCall, Ident, Listagg, ListaggOverflow, NullTreatment};
use crate::lexer::Kind;

impl Parser<'_> {
    pub(super) fn function_call(&mut self, has_mode: bool) -> Result<ExprKind> {
        let location = self.location();
        let processing_mode = if has_mode { self.eat_keyword() } else { None };
        let mut call = Box::new(FunctionCall::new(self.qualified_name()?, Vec::new()));
        call.processing_mode = processing_mode;
        self.expect("(")?;
        if self.is_identifier(0) && self.is(1, ".") && self.is(2, "*") {
            call.star_label = Some(self.identifier()?);
            self.advance();
        }
        call.star = self.eat("*");
        if !call.star {
            if !self.is_any(0, &[")", "ORDER"]) {
                call.distinct = self.eat_distinct();
                call.arguments = self.list(Self::argument)?;
            }
            call.order_by = self.order_by()?;
        }
        self.expect(")")?;
        call.filter = self.filter()?;
        if !call.star && self.is(2, "OVER") && self.is_keyword::<NullTreatment>(0) {
            call.null_treatment = self.eat_keyword();
        }
        call.window = self.eat_over()?;
        special_form(call).map_err(|error| error.at(location))
    }

    /// Consumes DISTINCT or ALL. With no expression after it, `all` is a column.
    pub(super) fn eat_distinct(&mut self) -> bool {
        let before_star = self.is(1, "*") && !self.starts_expression(2);
        if self.is(0, "ALL")
            && (self.starts_expression(1) || before_star || self.is_any(1, &["ROLLUP", "CUBE", "AUTO"]))
        {
            self.advance();
            return false;
        }
        self.eat("DISTINCT")
    }

    pub(super) fn arguments(&mut self) -> Result<Vec<Argument>> {
        self.parenthesized_list_or_empty(Self::argument)
    }

    fn argument(&mut self) -> Result<Argument> {
        Ok(Argument { name: self.argument_name()?, value: self.expression()? })
    }

    /// `name =>`, or nothing.
    pub(super) fn argument_name(&mut self) -> Result<Option<Ident>> {
        if !self.is(1, "=>") {
            return Ok(None);
        }
        let name = self.identifier()?;
        self.advance();
        Ok(Some(name))
    }

    /// Unlike other names, a method's may be a reserved word.
    pub(super) fn method_name(&mut self) -> Result<Ident> {
        if self.kind(0) != Kind::Reserved {
            return self.identifier();
        }
        let token = self.advance();
        Ok(Ident { value: token.text.to_owned(), quoted: false, location: token.location })
    }

    fn filter(&mut self) -> Result<Option<Expr>> {
        if !self.is_phrase(0, "FILTER (") {
            return Ok(None);
        }
        self.expect("FILTER ( WHERE")?;
        let condition = self.expression()?;
        self.expect(")")?;
        Ok(Some(condition))
    }

    pub(super) fn listagg(&mut self) -> Result<ExprKind> {
        self.expect("LISTAGG (")?;
        let (distinct, value) = (self.eat_distinct(), self.expression()?);
        let separator = self.after(",", Self::string)?.unwrap_or_default();
        let overflow = self.after("ON OVERFLOW", Self::listagg_overflow)?.unwrap_or(ListaggOverflow::Error);
        self.expect(") WITHIN GROUP ( ORDER BY")?;
        let order_by = self.list(Self::sort_item)?;
        self.expect(")")?;
        let (filter, window) = (self.filter()?, self.eat_over()?);
        Ok(ExprKind::Listagg(Box::new(Listagg { distinct, value, separator, overflow, order_by, filter, window })))
    }

    fn listagg_overflow(&mut self) -> Result<ListaggOverflow> {
        if self.eat("ERROR") {
            return Ok(ListaggOverflow::Error);
        }
        self.expect("TRUNCATE")?;
        let filler = if self.is_string(0) { self.string()? } else { "...".to_owned() };
        let with_count = self.eat("WITH COUNT");
        if !with_count {
            self.expect("WITHOUT COUNT")?;
        }
        Ok(ListaggOverflow::Truncate { filler, with_count })
    }
}

/// Turns calls of `if`, `nullif`, `coalesce`, `try` and `format`, which are not functions, into their own nodes.
fn special_form(call: Box<FunctionCall>) -> Result<ExprKind> {
    let special = match call.name.parts.as_slice() {
        [name] => {
            ["if", "nullif", "coalesce", "try", "format"].into_iter().find(|s| name.value.eq_ignore_ascii_case(s))
        }
        _ => None,
    };
    let Some(name) = special else { return Ok(ExprKind::Function(call)) };
    let clauses = [
        (call.window.is_some(), "OVER clause not valid"),
        (call.distinct, "DISTINCT not valid"),
        (call.processing_mode.is_some(), "Running or final semantics not valid"),
        (call.filter.is_some(), "FILTER not valid"),
        (!call.order_by.is_empty(), "ORDER BY not valid"),
        (call.arguments.iter().any(|argument| argument.name.is_some()), "Named arguments are not supported"),
    ];
    if let Some((_, problem)) = clauses.iter().find(|(present, _)| *present) {
        bail!(SyntaxError, "{problem} for '{name}' function");
    }
    let values: Vec<Expr> = call.arguments.into_iter().map(|argument| argument.value).collect();
    match name {
        "coalesce" | "format" if values.len() < 2 => {
            bail!(SyntaxError, "The '{name}' function must have at least two arguments")
        }
        "coalesce" => return Ok(ExprKind::Coalesce(values)),
        "format" => return Ok(ExprKind::Format(values)),
        _ => {}
    }
    let mut values = values.into_iter().map(Box::new);
    match (name, [values.next(), values.next(), values.next(), values.next()]) {
        ("if", [Some(condition), Some(then), otherwise, None]) => Ok(ExprKind::If { condition, then, otherwise }),
        ("nullif", [Some(first), Some(second), None, _]) => Ok(ExprKind::NullIf(first, second)),
        ("try", [Some(value), None, ..]) => Ok(ExprKind::Try(value)),
        ("try", _) => bail!(SyntaxError, "The 'try' function must have exactly one argument"),
        _ => bail!(SyntaxError, "Invalid number of arguments for '{name}' function"),
    }
}
