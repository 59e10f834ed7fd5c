//! `JSON_ARRAY` and `JSON_OBJECT`.

use lakegate_plan::{Expr, Op, names};
use lakegate_syntax::ast::{JsonArray, JsonInput, JsonObject};
use lakegate_types::{Result, Type, bail};

use super::{Operand, is_json, returning};
use crate::analyzer::Analyzer;
use crate::scope::Scope;

impl<'a> Analyzer<'a> {
    pub(crate) fn json_array(&mut self, array: &'a JsonArray, scope: &Scope<'a>) -> Result<Expr> {
        let elements = array.elements.iter().map(|element| self.json_part(element, scope)).collect::<Result<_>>()?;
        let arguments = vec![array_of(elements, Type::Json), Expr::boolean(array.null_on_null)];
        returning(Expr::call(names::JSON_ARRAY, arguments, Type::VARCHAR), array.returning.as_ref())
    }

    pub(crate) fn json_object(&mut self, object: &'a JsonObject, scope: &Scope<'a>) -> Result<Expr> {
        let (mut keys, mut values) = (Vec::new(), Vec::new());
        for (written, value) in &object.members {
            let key = self.expr(written, scope)?;
            if !matches!(key.ty, Type::Varchar(_) | Type::Char(_)) {
                fail!(written.location, InvalidFunctionArgument, "Invalid type of JSON object key: {}", key.ty)
            }
            if object.unique_keys && is_json(value) {
                bail!(NotSupported, "WITH UNIQUE KEYS is not supported for a JSON_OBJECT whose values have FORMAT JSON")
            }
            keys.push(key.cast(&Type::VARCHAR));
            values.push(self.json_part(value, scope)?);
        }
        let arguments = vec![
            array_of(keys, Type::VARCHAR),
            array_of(values, Type::Json),
            Expr::boolean(object.null_on_null),
            Expr::boolean(object.unique_keys),
        ];
        returning(Expr::call(names::JSON_OBJECT, arguments, Type::VARCHAR), object.returning.as_ref())
    }

    fn json_part(&mut self, input: &'a JsonInput, scope: &Scope<'a>) -> Result<Expr> {
        Ok(match self.json_operand(input, |_| false, scope)? {
            Operand::Json(text) => Expr::call(names::JSON_READ, vec![text], Type::Json),
            Operand::Scalar(value) => Expr::call(names::JSON_SCALAR, vec![value], Type::Json),
        })
    }
}

fn array_of(elements: Vec<Expr>, ty: Type) -> Expr {
    Expr::new(Op::Array, elements, Type::array(ty))
}
