//! Casts from `variant`. Each level of the target type is split off for all rows at once.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryViewArray, StringViewArray, StringViewBuilder};
use arrow::buffer::NullBuffer;
use lakegate_plan::Environment;
use lakegate_types::arrow_form::{WIDE, list_array, row_array};
use lakegate_types::{Error, Result, RowField, Type, Value, Zone, bail, error};

use super::form::Node;
use super::text::{write_json, write_text};
use crate::cast::{Cast, check_length, out_of_range};
use crate::decimal::power_of_ten;
use crate::json::{Mixed, offsets};
use crate::kernel::{Failures, arrays};

pub(super) fn cast() -> Cast {
    Cast::prepared(|environment| {
        // A time without a zone is taken to be in UTC, whatever the session's zone.
        let reading = Reading(Arc::new(Environment { zone: Zone::UTC, ..Environment::clone(environment) }));
        let kernel = arrays(move |input| {
            let array = input.array(0)?;
            reading.column(&array.as_binary_view().iter().collect::<Vec<_>>(), input.result, input.failures)
        });
        Ok(kernel.strict())
    })
}

/// Stored variants, with `None` for SQL's NULL.
type Values<'a, 'v> = &'a [Option<&'v [u8]>];
type Visit<'a, 'v> = &'a mut dyn FnMut(usize, Node<'v>) -> Result<()>;

#[derive(Clone)]
struct Reading(Arc<Environment>);

impl Reading {
    fn column(&self, values: Values, to: &Type, failures: &mut Failures) -> Result<ArrayRef> {
        match to {
            Type::Variant => Ok(Arc::new(values.iter().copied().collect::<BinaryViewArray>())),
            Type::Json | Type::Varchar(_) => texts(values, to, failures),
            Type::Array(_) | Type::Map(..) => self.lists(values, to, failures),
            Type::Row(fields) => self.rows(values, to, fields, failures),
            _ => self.scalars(values, to, failures),
        }
    }

    fn scalars(&self, values: Values, to: &Type, failures: &mut Failures) -> Result<ArrayRef> {
        let mut mixed = Mixed::default();
        for (row, value) in values.iter().enumerate() {
            if let Err(error) = push_scalar(&mut mixed, value.map_or(Ok(Node::Null), Node::read)?, to) {
                failures.fail(row, error)?;
                mixed.push_null();
            }
        }
        let (column, failed) = mixed.cast(to, &self.0)?;
        for row in failed {
            let (value, mut text) = (values[row].unwrap_or_default(), String::new());
            write_text(&mut text, value)?;
            let is_overflow = to.is_integer() && text != "NaN" && !matches!(Node::read(value)?, Node::Text(_));
            let unreadable = error!(InvalidCastArgument, "Cannot cast the variant '{text}' to {to}");
            failures.fail(row, if is_overflow { out_of_range(text, to) } else { unreadable })?;
        }
        Ok(column)
    }

    fn lists(&self, values: Values, to: &Type, failures: &mut Failures) -> Result<ArrayRef> {
        let (mut keys, mut parts, mut owners) = (Vec::new(), Vec::new(), Vec::new());
        let valid = each(values, failures, &mut |row, node| {
            match (node, to) {
                (Node::Array(items), Type::Array(_)) => parts.extend(items.elements().map(Some)),
                (Node::Object(items), Type::Map(key_type, _)) => {
                    items.members().try_for_each(|(key, _)| check_length(key, key_type))?;
                    keys.extend(items.members().map(|(key, _)| key));
                    parts.extend(items.members().map(|(_, value)| Some(value)));
                }
                (node, _) => return Err(mismatch(&node, to)),
            }
            owners.resize(parts.len(), row as u32);
            Ok(())
        })?;
        let part_type = to.children().pop().unwrap_or(to);
        let mut parts = failures.within(&owners, |failures| self.column(&parts, part_type, failures))?;
        if let Type::Map(..) = to {
            parts = row_array(vec![Arc::new(StringViewArray::from(keys)), parts], None)?;
        }
        list_array(offsets(&owners, values.len()), parts, Some(valid))
    }

    /// An object gives the fields that it has keys for, in any case.
    fn rows(&self, values: Values, to: &Type, fields: &[RowField], failures: &mut Failures) -> Result<ArrayRef> {
        let (mut columns, mut name) = (vec![vec![None; values.len()]; fields.len()], String::new());
        let has_names = fields.iter().all(|field| field.name.is_some());
        let valid = each(values, failures, &mut |row, node| {
            let (&Node::Object(items), true) = (&node, has_names) else { return Err(mismatch(&node, to)) };
            for (key, value) in items.members() {
                name.clear();
                name.extend(key.chars().flat_map(char::to_lowercase));
                let position = fields.iter().position(|field| field.name.as_ref() == Some(&name));
                if position.is_some_and(|position| columns[position][row].replace(value).is_some()) {
                    bail!(InvalidCastArgument, "Duplicate field: {name}");
                }
            }
            Ok(())
        })?;
        let columns = columns.iter().zip(fields).map(|(values, field)| self.column(values, &field.ty, failures));
        row_array(columns.collect::<Result<_>>()?, Some(valid))
    }
}

fn mismatch(node: &Node<'_>, to: &Type) -> Error {
    error!(InvalidCastArgument, "Cannot cast a variant {} to {to}", node.kind())
}

/// Visits each value other than a null, fails the rows that `visit` refuses, and gives those that it accepts.
fn each<'v>(values: Values<'_, 'v>, failures: &mut Failures, visit: Visit<'_, 'v>) -> Result<NullBuffer> {
    let one = |(row, value): (usize, &Option<&'v [u8]>)| match value.map_or(Ok(Node::Null), Node::read)? {
        Node::Null => Ok(false),
        node => visit(row, node).map(|()| true).or_else(|error| failures.fail(row, error).map(|()| false)),
    };
    values.iter().enumerate().map(one).collect()
}

/// The variant null is JSON's null, but has no `varchar`.
fn texts(values: Values, to: &Type, failures: &mut Failures) -> Result<ArrayRef> {
    let write = if *to == Type::Json { write_json } else { write_text };
    let (mut builder, mut out) = (StringViewBuilder::with_capacity(values.len()), String::new());
    for (row, value) in values.iter().enumerate() {
        let Some(value) = value.filter(|value| *to == Type::Json || !super::is_null(value)) else {
            builder.append_null();
            continue;
        };
        out.clear();
        match write(&mut out, value).and_then(|()| check_length(&out, to)) {
            Ok(()) => builder.append_value(&out),
            Err(error) => failures.fail(row, error).map(|()| builder.append_null())?,
        }
    }
    Ok(Arc::new(builder.finish()))
}

/// Adds a scalar as the SQL value whose cast to `to` is Trino's answer.
fn push_scalar(mixed: &mut Mixed, node: Node<'_>, to: &Type) -> Result<()> {
    let takes_numbers = to.is_numeric() || *to == Type::Boolean;
    let takes = |from: &Type| match from {
        Type::Date => matches!(to, Type::Date | Type::Timestamp(_) | Type::TimestampTz(_)),
        Type::Time(_) => matches!(to, Type::Time(_)),
        Type::Timestamp(_) | Type::TimestampTz(_) => {
            matches!(to, Type::Date | Type::Time(_) | Type::Timestamp(_) | Type::TimestampTz(_))
        }
        _ => takes_numbers,
    };
    match node {
        Node::Null => mixed.push_null(),
        Node::Text(text) if *to != Type::Varbinary => mixed.push_text(text),
        Node::Binary(bytes) if *to == Type::Varbinary => mixed.push(to, Value::Bytes(bytes.into())),
        Node::Uuid(bytes) if *to == Type::Uuid => mixed.push(to, Value::Bytes(bytes.into())),
        Node::Boolean(value) if takes_numbers => mixed.push(&Type::Boolean, Value::Boolean(value)),
        Node::Real(value) if takes_numbers => mixed.push(&Type::Double, Value::Float(value.into())),
        Node::Double(value) if takes_numbers => mixed.push(&Type::Double, Value::Float(value)),
        Node::Stored(Type::Decimal { scale, .. }, unscaled)
            if to.is_integer() && unscaled % power_of_ten(scale) != 0 =>
        {
            bail!(NumericValueOutOfRange, "Cannot cast a variant decimal with a fraction to {to}")
        }
        Node::Stored(ty, stored) if takes(&ty) => {
            mixed.push(&ty, if ty.arrow() == WIDE { Value::Wide(stored) } else { Value::Int(stored as i64) });
        }
        node => return Err(mismatch(&node, to)),
    }
    Ok(())
}
