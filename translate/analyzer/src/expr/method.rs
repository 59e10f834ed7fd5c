//! Method calls, such as `name.length()`. Each method is the function of the same name.

use lakegate_plan::Expr;
use lakegate_syntax::ast::{self, Ident, QualifiedName};
use lakegate_types::{Result, Type, bail};

use super::argument_order;
use crate::analyzer::Analyzer;
use crate::data_type::named_type;
use crate::scope::Scope;

const CHAR_METHODS: &[&str] = &["length", "lower", "lpad", "reverse", "substring", "to_utf8", "upper"];
/// Those beyond [`CHAR_METHODS`].
const VARCHAR_METHODS: &[&str] =
    &["ends_with", "ltrim", "replace", "rpad", "rtrim", "split", "starts_with", "strpos", "translate", "trim"];
const STATIC_VARCHAR_METHODS: &[&str] = &["chr", "from_utf8"];
/// The types that a bare name does not resolve to.
const PARAMETRIC_TYPES: &[&str] = &["array", "map", "qdigest", "row", "time", "timestamp"];

impl<'a> Analyzer<'a> {
    pub(super) fn method(
        &mut self,
        receiver: Expr,
        method: &Ident,
        arguments: &'a [ast::Argument],
        scope: &Scope<'a>,
    ) -> Result<Expr> {
        let name = method.normalized();
        match receiver.ty {
            Type::Char(_) | Type::Varchar(_) if CHAR_METHODS.contains(&name.as_str()) => {}
            Type::Varchar(_) if VARCHAR_METHODS.contains(&name.as_str()) => {}
            ty => bail!(FunctionNotFound, "Type {ty} has no method '{name}'"),
        }
        let mut values = vec![receiver];
        values.append(&mut self.method_arguments(arguments, scope)?);
        self.call(&name, values)
    }

    pub(super) fn static_method(
        &mut self,
        type_name: &QualifiedName,
        method: &Ident,
        arguments: &'a [ast::Argument],
        scope: &Scope<'a>,
    ) -> Result<Expr> {
        let (type_name, name) = (type_name.normalized().join("."), method.normalized());
        if !PARAMETRIC_TYPES.contains(&type_name.as_str()) && named_type(&type_name, &[])?.is_none() {
            bail!(TypeNotFound, "Unknown type: {type_name}")
        }
        if type_name != "varchar" || !STATIC_VARCHAR_METHODS.contains(&name.as_str()) {
            bail!(FunctionNotFound, "Static method '{type_name}::{name}' not registered")
        }
        let values = self.method_arguments(arguments, scope)?;
        self.call(&name, values)
    }

    fn method_arguments(&mut self, arguments: &'a [ast::Argument], scope: &Scope<'a>) -> Result<Vec<Expr>> {
        self.exprs(argument_order(arguments, &[], "a method")?, scope)
    }
}
