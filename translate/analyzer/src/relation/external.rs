//! External tables: a scan of the source's table, and then each value as its declared type.

use std::rc::Rc;
use std::sync::Arc;

use lakegate_plan::{ColumnInfo, Comparison, Expr, Op, TableInfo, TableName, names};
use lakegate_types::{Dialect, ErrorCode, Result, Type, error};

use crate::analyzer::Analyzer;
use crate::scope::{Field, Relation};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Conversion {
    /// Every value stays what it is.
    Widening,
    /// A value that would change is an error.
    Checked,
    /// The declaration asks for another view of the value, such as the day of a timestamp.
    Reading,
}

/// Whether a column that the source has as `source` may be declared as `declared`.
pub fn can_declare(source: &Type, declared: &Type) -> bool {
    conversion(source, declared).is_some()
}

fn conversion(source: &Type, declared: &Type) -> Option<Conversion> {
    use Type::{Array, Boolean, Char, Date, Map, Row, Timestamp, TimestampTz, Tinyint, Varchar};
    let widens = Dialect::default().can_coerce(source, declared);
    let widening_or_checked = |widens| Some(if widens { Conversion::Widening } else { Conversion::Checked });
    match (source, declared) {
        _ if source == declared => Some(Conversion::Widening),
        (Timestamp(_) | TimestampTz(_), Date) | (Tinyint, Boolean) | (Boolean, Tinyint) => Some(Conversion::Reading),
        (TimestampTz(from), Timestamp(to)) if from <= to => Some(Conversion::Reading),
        (Char(from), Varchar(to)) => widening_or_checked(to.is_none_or(|to| *from <= to)),
        (Varchar(_) | Char(_), Char(_)) => Some(Conversion::Checked),
        (Varchar(_), Varchar(_)) | (Date | Timestamp(_), Timestamp(_)) | (TimestampTz(_), TimestampTz(_)) => {
            widening_or_checked(widens)
        }
        // Trino coerces any number to a float, even where that rounds it.
        (Type::Bigint | Type::Decimal { .. } | Type::Number, Type::Real | Type::Double)
        | (Type::Integer, Type::Real) => Some(Conversion::Checked),
        _ if source.is_numeric() && declared.is_numeric() => widening_or_checked(widens),
        // A cast matches fields by their positions.
        (Row(from), Row(to)) if !from.iter().map(|field| &field.name).eq(to.iter().map(|field| &field.name)) => None,
        (Array(_), Array(_)) | (Map(..), Map(..)) | (Row(_), Row(_)) => {
            let parts = source.children().into_iter().zip(declared.children());
            let parts: Vec<_> = parts.map(|(from, to)| conversion(from, to)).collect::<Option<_>>()?;
            widening_or_checked(!parts.contains(&Conversion::Checked)).filter(|_| !parts.contains(&Conversion::Reading))
        }
        _ => None,
    }
}

impl Analyzer<'_> {
    pub(super) fn external_table(
        &mut self,
        name: TableName,
        table: Arc<TableInfo>,
        declared: &[(usize, ColumnInfo)],
        qualifier: Rc<[String]>,
    ) -> Result<Relation> {
        let name = Rc::new(name);
        let scan = self.scan(table.clone(), qualifier.clone(), None);
        let (mut columns, mut fields) = (Vec::new(), Vec::new());
        for (position, column) in declared {
            let source = scan.fields.get(*position).zip(table.columns.get(*position));
            let (field, source) = source.ok_or_else(|| error!(GenericInternalError, "No column {position}"))?;
            let value = self.declared_value(&name, field.column.expr(), source.nullable, column)?;
            let output = self.ids.column(column.name.as_str(), column.ty.clone());
            fields.push(Field {
                qualifier: qualifier.clone(),
                origin: Some(name.clone()),
                ..Field::named(output.clone())
            });
            columns.push((output, value));
        }
        Ok(Relation { plan: scan.plan.project(columns), fields })
    }

    fn declared_value(&mut self, table: &TableName, source: Expr, nullable: bool, column: &ColumnInfo) -> Result<Expr> {
        let ColumnInfo { name, ty, .. } = column;
        let is_checked = conversion(&source.ty, ty) == Some(Conversion::Checked);
        let mut value = if is_checked { source.clone().cast(ty) } else { source.clone() };
        let refuse = |test: Expr, code, what: &str, value: Expr| {
            let message = format!("Column '{name}' of the external table '{table}' {what}");
            Expr::if_else(test, Expr::fail(code, &message, value.ty.clone()), value)
        };
        if is_checked {
            let what = format!("has a value that does not fit {ty}. Declare it as {}", source.ty);
            value = refuse(self.would_change(&source, ty)?, ErrorCode::InvalidCastArgument, &what, value);
        }
        if nullable && !column.nullable {
            let what = "is declared NOT NULL, but has a NULL";
            value = refuse(source.clone().null_test(), ErrorCode::ConstraintViolation, what, value);
        }
        if value != source {
            let checked_type = value.ty.clone();
            value = Expr::call(names::DECLARED, vec![source, value], checked_type);
        }
        Ok(value.cast(ty))
    }

    fn would_change(&mut self, value: &Expr, ty: &Type) -> Result<Expr> {
        if matches!(value.ty, Type::Char(_)) || matches!(ty, Type::Char(_)) {
            return self.is_too_long(value.clone(), ty);
        }
        let try_cast = |value, ty: &Type| Expr::new(Op::TryCast, vec![value], ty.clone());
        let restored = try_cast(try_cast(value.clone(), ty), &value.ty);
        Ok(restored.compare(Comparison::Identical, value.clone()).negate())
    }
}
