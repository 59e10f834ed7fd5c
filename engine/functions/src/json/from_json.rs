//! Casts from `json`. Each level of the target type is split off for all rows at once.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringViewBuilder};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use lakegate_json::{Invalid, Reader, Style, Token, Writer};
use lakegate_plan::Environment;
use lakegate_types::arrow_form::{list_array, row_array};
use lakegate_types::{Error, Result, RowField, Type, Value, error};

use super::mixed::Mixed;
use super::to_json::is_key;
use super::{excerpt, too_deep};
use crate::cast::{Cast, check_keys, out_of_range};
use crate::kernel::{Failures, arrays};
use crate::strings::first_chars;

pub(super) fn find(to: &Type) -> Option<Cast> {
    is_target(to).then(|| {
        Cast::prepared(|environment| {
            let environment = environment.clone();
            let kernel = arrays(move |input| {
                let array = input.array(0)?;
                let texts: Vec<_> = array.as_string_view().iter().collect();
                Reading { environment: &environment, target: input.result }.column(&texts, input.result, input.failures)
            });
            Ok(kernel.strict())
        })
    })
}

fn is_target(ty: &Type) -> bool {
    match ty {
        Type::Map(key, value) => is_key(key) && is_target(value),
        Type::Array(_) | Type::Row(_) => ty.children().into_iter().all(is_target),
        _ => is_key(ty) || matches!(ty, Type::Json | Type::Number),
    }
}

/// JSON texts, with `None` for SQL's NULL.
type Texts<'a, 't> = &'a [Option<&'t str>];
/// Takes in a value other than JSON's null, from its first token on.
type Visit<'a, 't> = &'a mut dyn FnMut(usize, Token<'t>, &mut Reader<'t>) -> Result<(), Invalid>;

struct Reading<'a> {
    environment: &'a Arc<Environment>,
    /// The type of the whole cast.
    target: &'a Type,
}

impl Reading<'_> {
    fn column(&self, texts: Texts, to: &Type, failures: &mut Failures) -> Result<ArrayRef> {
        match to {
            Type::Json => self.json(texts, failures),
            Type::Array(element) => self.arrays(texts, element, failures),
            Type::Map(key, value) => self.maps(texts, key, value, failures),
            Type::Row(fields) => self.rows(texts, fields, failures),
            _ => self.scalars(texts, to, failures),
        }
    }

    fn mismatch(&self, text: Option<&str>) -> Error {
        let place = if self.target.is_nested() { "a part of " } else { "" };
        error!(InvalidCastArgument, "Cannot cast {} to {place}{}", excerpt(text.unwrap_or("null")), self.target)
    }

    /// Visits each value, fails the rows that `visit` refuses, and gives those that it accepts.
    fn each<'t>(&self, texts: Texts<'_, 't>, failures: &mut Failures, visit: Visit<'_, 't>) -> Result<NullBuffer> {
        let one = |(row, text): (usize, &Option<&'t str>)| {
            let Some(text) = *text else { return Ok(false) };
            let mut reader = Reader::new(text);
            let visited = reader.token().and_then(|first| match first {
                Token::Null => Ok(false),
                _ => visit(row, first, &mut reader).map(|()| true),
            });
            match visited.and_then(|has_value| reader.finish().map(|()| has_value)) {
                Ok(has_value) => Ok(has_value),
                Err(Invalid::Malformed) => failures.fail(row, self.mismatch(Some(text))).map(|()| false),
                Err(Invalid::TooDeep) => Err(too_deep()),
            }
        };
        texts.iter().enumerate().map(one).collect()
    }

    fn json(&self, texts: Texts, failures: &mut Failures) -> Result<ArrayRef> {
        let (mut writer, mut out) = (Writer::new(Style::ELEMENT), String::new());
        let mut builder = StringViewBuilder::with_capacity(texts.len());
        for (row, &text) in texts.iter().enumerate() {
            out.clear();
            if text.is_some_and(|text| writer.rewrite(&mut out, text).is_err()) {
                failures.fail(row, self.mismatch(text))?;
            }
            builder.append_option(text.map(|_| &out));
        }
        Ok(Arc::new(builder.finish()))
    }

    fn scalars(&self, texts: Texts, to: &Type, failures: &mut Failures) -> Result<ArrayRef> {
        let mut mixed = Mixed::default();
        for (row, &text) in texts.iter().enumerate() {
            let token = text.map_or(Some(Token::Null), only_token);
            if token.and_then(|token| push_scalar(&mut mixed, token, to)).is_none() {
                failures.fail(row, self.mismatch(text))?;
                mixed.push_null();
            }
        }
        let (values, failed) = mixed.cast(to, self.environment)?;
        for row in failed {
            let is_overflow = match (texts[row].and_then(only_token), self.target) {
                (Some(Token::Text(text)), Type::Decimal { .. }) => text.text().parse().is_ok_and(f64::is_finite),
                (_, Type::Decimal { .. }) => true,
                (token, _) => matches!(token, Some(Token::Float(_))) && self.target.is_integer(),
            };
            let text = texts[row].unwrap_or_default();
            failures.fail(row, if is_overflow { out_of_range(text, to) } else { self.mismatch(Some(text)) })?;
        }
        Ok(values)
    }

    fn arrays(&self, texts: Texts, element: &Type, failures: &mut Failures) -> Result<ArrayRef> {
        let (mut elements, mut owners) = (Vec::new(), Vec::new());
        let valid = self.each(texts, failures, &mut |row, first, reader| {
            let Token::Array = first else { return Err(Invalid::Malformed) };
            while let Some(token) = reader.element()? {
                elements.push(Some(reader.raw(token)?));
                owners.push(row as u32);
            }
            Ok(())
        })?;
        let elements = failures.within(&owners, |failures| self.column(&elements, element, failures))?;
        list_array(offsets(&owners, texts.len()), elements, Some(valid))
    }

    fn maps(&self, texts: Texts, key: &Type, value: &Type, failures: &mut Failures) -> Result<ArrayRef> {
        let (mut keys, mut values, mut owners) = (Mixed::default(), Vec::new(), Vec::new());
        let valid = self.each(texts, failures, &mut |row, first, reader| {
            let Token::Object = first else { return Err(Invalid::Malformed) };
            while let Some((name, token)) = reader.member()? {
                let value = reader.raw(token)?;
                push_scalar(&mut keys, Token::Text(name), key).ok_or(Invalid::Malformed)?;
                values.push(Some(value));
                owners.push(row as u32);
            }
            Ok(())
        })?;
        let (keys, failed) = keys.cast(key, self.environment)?;
        for row in failed.into_iter().map(|index| owners[index] as usize) {
            failures.fail(row, self.mismatch(texts[row]))?;
        }
        let offsets = offsets(&owners, texts.len());
        let valid = NullBuffer::union(Some(&valid), Some(&check_keys(&keys, key, &offsets, failures)?));
        let values = failures.within(&owners, |failures| self.column(&values, value, failures))?;
        list_array(offsets, row_array(vec![keys, values], None)?, valid)
    }

    /// An array gives all fields in order. An object gives those that it has keys for, in any case.
    fn rows(&self, texts: Texts, fields: &[RowField], failures: &mut Failures) -> Result<ArrayRef> {
        let (mut columns, mut name) = (vec![vec![None; texts.len()]; fields.len()], String::new());
        let valid = self.each(texts, failures, &mut |row, first, reader| match first {
            Token::Array => {
                for column in &mut columns {
                    let token = reader.element()?.ok_or(Invalid::Malformed)?;
                    column[row] = Some(reader.raw(token)?);
                }
                reader.element()?.map_or(Ok(()), |_| Err(Invalid::Malformed))
            }
            Token::Object if fields.iter().all(|field| field.name.is_some()) => {
                while let Some((key, token)) = reader.member()? {
                    name.clear();
                    name.extend(key.text().chars().flat_map(char::to_lowercase));
                    let value = reader.raw(token)?;
                    let position = fields.iter().rposition(|field| field.name.as_ref() == Some(&name));
                    if position.is_some_and(|position| columns[position][row].replace(value).is_some()) {
                        return Err(Invalid::Malformed);
                    }
                }
                Ok(())
            }
            _ => Err(Invalid::Malformed),
        })?;
        let columns = columns.iter().zip(fields).map(|(texts, field)| self.column(texts, &field.ty, failures));
        row_array(columns.collect::<Result<_>>()?, Some(valid))
    }
}

fn only_token(text: &str) -> Option<Token<'_>> {
    let mut reader = Reader::new(text);
    reader.token().ok().filter(|_| reader.finish().is_ok())
}

/// Adds a scalar as the SQL value whose cast to `to` is Trino's answer. `None` if there is no such value.
fn push_scalar(mixed: &mut Mixed, token: Token, to: &Type) -> Option<()> {
    let mut push_whole = |text: &str| match *to {
        Type::Varchar(Some(length)) if first_chars(text, length as usize).len() < text.len() => None,
        _ => {
            mixed.push_text(text);
            Some(())
        }
    };
    match (token, to) {
        (Token::Text(text), _) => push_whole(&text.text())?,
        (Token::Integer(text), Type::Varchar(_)) => push_whole(text)?,
        (Token::Integer(text) | Token::Float(text), Type::Decimal { .. } | Type::Real | Type::Number) => {
            mixed.push_text(text);
        }
        (Token::Float(text), _) | (Token::Integer(text), Type::Double) => {
            mixed.push(&Type::Double, Value::Float(text.parse().ok()?));
        }
        (Token::Integer(text), _) => mixed.push(&Type::Bigint, Value::Int(text.parse().ok()?)),
        (Token::Boolean(value), _) => mixed.push(&Type::Boolean, Value::Boolean(value)),
        (Token::Null, _) => mixed.push_null(),
        _ => return None,
    }
    Some(())
}

/// `owners` gives each element's row, in order.
pub(crate) fn offsets(owners: &[u32], rows: usize) -> OffsetBuffer<i32> {
    let mut lengths = vec![0; rows];
    owners.iter().for_each(|&row| lengths[row as usize] += 1);
    OffsetBuffer::from_lengths(lengths)
}
