//! `UNNEST`.

use lakegate_plan::{Plan, UnnestInput};
use lakegate_syntax::ast;
use lakegate_types::{Result, RowField, Type};

use crate::analyzer::Analyzer;
use crate::scope::{Field, Relation, Scope};

impl<'a> Analyzer<'a> {
    pub(super) fn unnest(
        &mut self,
        expressions: &'a [ast::Expr],
        with_ordinality: bool,
        scope: &Scope<'a>,
    ) -> Result<Relation> {
        let mut fields = Vec::new();
        let mut collections = Vec::new();
        for written in expressions {
            let collection = self.scalar(written, "UNNEST", scope)?;
            let Some(parts) = element_parts(&collection.ty) else {
                fail!(written.location, InvalidFunctionArgument, "Cannot unnest type: {}", collection.ty)
            };
            let mut columns = Vec::new();
            for RowField { name, ty } in parts {
                let column = self.ids.column(name.as_deref().unwrap_or("element"), ty);
                fields.push(Field::new(name.map(Into::into), column.clone()));
                columns.push(column);
            }
            collections.push(UnnestInput { collection, columns });
        }
        let ordinality = with_ordinality.then(|| self.ids.column("ordinality", Type::Bigint));
        fields.extend(ordinality.clone().map(|column| Field::new(None, column)));
        let plan = Plan::Unnest { input: Box::new(Plan::single_row()), collections, ordinality, outer: false };
        Ok(Relation { plan, fields })
    }
}

/// The columns that each element of a collection becomes.
fn element_parts(collection: &Type) -> Option<Vec<RowField>> {
    match collection {
        Type::Array(element) if let Type::Row(fields) = &**element => Some(fields.to_vec()),
        Type::Array(_) | Type::Map(..) => {
            Some(collection.children().into_iter().map(|ty| RowField { name: None, ty: ty.clone() }).collect())
        }
        _ => None,
    }
}
