//! Result columns, and the type signatures by which clients decode their values.

use lakegate_engine::{ResultColumn, type_as_sql};
use lakegate_types::{RowField, Sketch, Type};
use serde::Serialize;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Column<'a> {
    name: &'a str,
    r#type: String,
    type_signature: Signature<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Signature<'a> {
    raw_type: &'static str,
    arguments: Vec<Argument<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "kind", content = "value", rename_all = "SCREAMING_SNAKE_CASE", rename_all_fields = "camelCase")]
enum Argument<'a> {
    Long(u32),
    Type(Signature<'a>),
    NamedType {
        #[serde(skip_serializing_if = "Option::is_none")]
        field_name: Option<FieldName<'a>>,
        type_signature: Signature<'a>,
    },
}

#[derive(Serialize)]
struct FieldName<'a> {
    name: &'a str,
}

impl<'a> Column<'a> {
    pub(super) fn new(ResultColumn { name, ty }: &'a ResultColumn, time_precision: bool) -> Self {
        Self { name, r#type: type_as_sql(ty, time_precision), type_signature: Signature::new(ty, time_precision) }
    }
}

impl<'a> Signature<'a> {
    fn new(ty: &'a Type, time_precision: bool) -> Self {
        let inner = |ty| Self::new(ty, time_precision);
        let field = |RowField { name, ty }: &'a RowField| Argument::NamedType {
            field_name: name.as_deref().map(|name| FieldName { name }),
            type_signature: inner(ty),
        };
        let arguments = match ty {
            Type::Decimal { precision, scale } => {
                [precision, scale].map(|digits| Argument::Long((*digits).into())).into()
            }
            Type::Varchar(length) => vec![Argument::Long(length.unwrap_or(Type::UNBOUNDED_LENGTH))],
            Type::Char(length) => vec![Argument::Long(*length)],
            Type::Time(digits) | Type::TimeTz(digits) | Type::Timestamp(digits) | Type::TimestampTz(digits)
                if time_precision =>
            {
                vec![Argument::Long((*digits).into())]
            }
            Type::Row(fields) => fields.iter().map(field).collect(),
            Type::Sketch(Sketch::QDigest(element)) => vec![Argument::Type(inner(element))],
            _ => ty.children().into_iter().map(|child| Argument::Type(inner(child))).collect(),
        };
        Self { raw_type: ty.base_name(), arguments }
    }
}
