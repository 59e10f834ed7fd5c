//! The functions that run a path. [`lakegate_plan::names::JSON_EXISTS`] describes their arguments and results.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Int64Array, StringViewArray, StringViewBuilder, UInt32Array,
};
use arrow::buffer::OffsetBuffer;
use lakegate_json::path::{self, Path};
use lakegate_json::{Style, Writer};
use lakegate_plan::{Environment, names};
use lakegate_types::arrow_form::{list_array, row_array, value_at};
use lakegate_types::{Error, ErrorCode, Result, Type, Value, bail, error};

use super::document::{Document, Item};
use super::evaluate::Evaluation;
use super::{operators, unreadable};
use crate::Registry;
use crate::json::mixed::Mixed;
use crate::json::write_list;
use crate::kernel::{Call, Failures, Input, Kernel, arrays, check_elements};

pub(super) fn register(registry: &mut Registry) {
    let common = "varchar, varchar, any, boolean, boolean";
    let outcome = |value| format!("row({value}, boolean, boolean)");
    let (exists, value, query, items) = (names::JSON_EXISTS, names::JSON_VALUE, names::JSON_QUERY, names::JSON_ITEMS);
    registry.prepare(format!("{exists}({common}) -> {}", outcome("boolean")), |call| prepare(call, Invocation::exists));
    registry.prepare(format!("{value}({common}, T) -> {}", outcome("T")), |call| prepare(call, Invocation::value));
    registry.prepare(format!("{query}({common}, boolean, boolean) -> {}", outcome("varchar")), |call| {
        prepare(call, Invocation::query)
    });
    registry
        .prepare(format!("{items}({common}) -> array(row(varchar, bigint))"), |call| prepare(call, Invocation::items));
}

fn prepare(call: &Call, run: fn(&Invocation, &mut Input) -> Result<ArrayRef>) -> Result<Kernel> {
    let invocation = Invocation::new(call)?;
    Ok(arrays(move |input| run(&invocation, input)))
}

/// The constant arguments of a call.
struct Invocation {
    path: Path,
    environment: Arc<Environment>,
    parameters: Vec<Type>,
    /// For each of the path's variables, its position among the parameters.
    positions: Vec<usize>,
    fails_on_empty: bool,
    fails_on_error: bool,
    /// For `JSON_QUERY`, whether the wrapper is conditional, if there is one.
    wrapper: Option<bool>,
    omits_quotes: bool,
    /// For `JSON_VALUE`.
    returned: Type,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    /// The input is NULL.
    Skipped,
    Found,
    Empty,
    Failed,
    /// It was found, but its cast made it NULL.
    Uncastable,
}

/// Takes in a row's items. It adds one value to its result if it answers `Found`, and nothing otherwise.
type Take<'t> = &'t mut dyn FnMut(&Document, &[Item]) -> Result<Outcome>;

impl Invocation {
    fn new(call: &Call) -> Result<Self> {
        let flag = |position| call.constant(position).and_then(|value| value.as_bool());
        let path = path::parse(call.constant(1).as_ref().and_then(Value::as_str).unwrap_or_default())?;
        let fields = if let Type::Row(fields) = call.ty(2) { &fields[..] } else { &[] };
        let position = |name: &String| {
            let position = fields.iter().position(|field| field.name.as_ref() == Some(name));
            position.ok_or_else(|| error!(GenericInternalError, "The JSON path has no parameter {name}"))
        };
        Ok(Self {
            positions: path.variables.iter().map(position).collect::<Result<_>>()?,
            parameters: fields.iter().map(|field| field.ty.clone()).collect(),
            path,
            environment: call.environment.clone(),
            fails_on_empty: flag(3) == Some(true),
            fails_on_error: flag(4) == Some(true),
            wrapper: flag(5),
            omits_quotes: flag(6) == Some(true),
            returned: call.ty(5).clone(),
        })
    }

    fn exists(&self, input: &mut Input) -> Result<ArrayRef> {
        let mut found = Vec::with_capacity(input.rows);
        let outcomes = self.each_row(input, ErrorCode::PathEvaluationError, &mut |_, items| {
            found.push(!items.is_empty());
            Ok(Outcome::Found)
        })?;
        with_outcomes(Arc::new(BooleanArray::from(found)), &outcomes)
    }

    fn value(&self, input: &mut Input) -> Result<ArrayRef> {
        let mut mixed = Mixed::default();
        let mut outcomes = self.each_row(input, ErrorCode::JsonValueResultError, &mut |_, items| {
            match items {
                [] => return Ok(Outcome::Empty),
                [Item::Null] => mixed.push_null(),
                [Item::Text(text)] => mixed.push_text(text),
                [Item::Sql(ty, value)] => mixed.push(ty, value.clone()),
                [item] => bail!(JsonValueResultError, "JSON path found an item that SQL cannot hold: {}", item.kind()),
                _ => bail!(JsonValueResultError, "JSON path found multiple items"),
            }
            Ok(Outcome::Found)
        })?;
        let (values, failed) = mixed.cast(&self.returned, &self.environment)?;
        if !failed.is_empty() {
            let rows: Vec<_> = (0..input.rows).filter(|&row| outcomes[row] == Outcome::Found).collect();
            let error =
                error!(JsonValueResultError, "JSON path found an item that cannot be cast to {}", self.returned);
            for row in failed.into_iter().map(|index| rows[index]) {
                self.report(row, &error, input.failures)?;
                outcomes[row] = Outcome::Uncastable;
            }
        }
        with_outcomes(values, &outcomes)
    }

    fn query(&self, input: &mut Input) -> Result<ArrayRef> {
        let (mut texts, mut out) = (StringViewBuilder::with_capacity(input.rows), String::new());
        let mut writer = Writer::new(Style::STANDARD);
        let outcomes = self.each_row(input, ErrorCode::JsonOutputConversionError, &mut |document, items| {
            let mut write = |out: &mut String, item: &Item| document.write(out, item, &mut writer);
            out.clear();
            match (items, self.wrapper) {
                ([], _) => return Ok(Outcome::Empty),
                ([item], None) if self.omits_quotes && item.kind() == "string" => out.push_str(&operators::text(item)?),
                ([item], None) => write(&mut out, item)?,
                ([item], Some(true)) if item.is_container() => write(&mut out, item)?,
                (_, Some(_)) => write_list(&mut out, ['[', ']'], items, write)?,
                (_, None) => bail!(JsonOutputConversionError, "JSON path found multiple items"),
            }
            texts.append_value(&out);
            Ok(Outcome::Found)
        })?;
        with_outcomes(Arc::new(texts.finish()), &outcomes)
    }

    fn items(&self, input: &mut Input) -> Result<ArrayRef> {
        let (mut texts, mut ordinals, mut counts) = (StringViewBuilder::new(), Vec::new(), Vec::new());
        let (mut writer, mut out, mut ends) = (Writer::new(Style::VERBATIM), String::new(), Vec::new());
        let outcomes = self.each_row(input, ErrorCode::PathEvaluationError, &mut |document, items| {
            check_elements(ordinals.len() + items.len())?;
            out.clear();
            ends.clear();
            for item in items {
                if let Item::Sql(ty @ (Type::Decimal { .. } | Type::Real), _) = item {
                    // The columns' paths read each row from its text, where these would be doubles.
                    bail!(NotSupported, "The rows of JSON_TABLE cannot be computed values of {ty}; add .double()");
                }
                document.write(&mut out, item, &mut writer)?;
                ends.push(out.len());
            }
            ends.iter().fold(0, |start, &end| {
                texts.append_value(&out[start..end]);
                end
            });
            ordinals.extend(1..=items.len() as i64);
            counts.push(items.len());
            Ok(Outcome::Found)
        })?;
        let mut counts = counts.into_iter();
        let count = |outcome: &Outcome| if *outcome == Outcome::Found { counts.next().unwrap_or(0) } else { 0 };
        let items = row_array(vec![Arc::new(texts.finish()), Arc::new(Int64Array::from(ordinals))], None)?;
        list_array(OffsetBuffer::from_lengths(outcomes.iter().map(count)), items, None)
    }

    /// `if_empty` is the error of `ERROR ON EMPTY`.
    fn each_row(&self, input: &mut Input, if_empty: ErrorCode, take: Take) -> Result<Vec<Outcome>> {
        let (texts, parameters) = (input.arg(0)?, input.arg(2)?);
        let columns = parameters.array().as_struct_opt().map_or(&[][..], |row| row.columns());
        let mut evaluation = Evaluation::new(&self.path, &self.environment)?;
        let (array, mut passed) = (texts.downcast::<StringViewArray>()?, Vec::new());
        let mut run = |row| {
            if array.is_null(texts.index(row)) {
                return Ok(Outcome::Skipped);
            }
            let document = &mut evaluation.document;
            document.clear();
            let context = document.read(array.value(texts.index(row))).map_err(unreadable)?;
            passed.clear();
            for (column, ty) in columns.iter().zip(&self.parameters) {
                passed.push(parameter(document, column, parameters.index(row), ty)?);
            }
            evaluation.variables.clear();
            evaluation.variables.extend(self.positions.iter().map(|&position| passed[position].clone()));
            evaluation.run(context)?;
            take(&evaluation.document, &evaluation.items)
        };
        let one = |row| match run(row) {
            Ok(Outcome::Empty) if self.fails_on_empty => {
                input.failures.fail(row, Error::new(if_empty, "JSON path found no items")).map(|()| Outcome::Skipped)
            }
            Err(error) => self.report(row, &error, input.failures).map(|()| Outcome::Failed),
            outcome => outcome,
        };
        (0..input.rows).map(one).collect()
    }

    /// `ON ERROR` covers what is wrong with the data, and not the limits on its size.
    fn report(&self, row: usize, error: &Error, failures: &mut Failures) -> Result<()> {
        use ErrorCode::*;
        let is_covered = matches!(
            error.code(),
            JsonInputConversionError | JsonOutputConversionError | JsonValueResultError | PathEvaluationError
        );
        if is_covered && !self.fails_on_error { Ok(()) } else { failures.fail(row, error.clone()) }
    }
}

fn parameter<'a>(
    document: &mut Document<'a>,
    column: &'a dyn Array,
    index: usize,
    ty: &Type,
) -> Result<Option<Item<'a>>> {
    Ok(Some(match ty {
        Type::Row(_) => {
            let texts = column.as_struct().column(0).as_string_view();
            return texts.is_valid(index).then(|| document.read(texts.value(index))).transpose().map_err(unreadable);
        }
        _ if column.is_null(index) => Item::Null,
        Type::Varchar(_) => Item::Text(column.as_string_view().value(index).into()),
        _ => Item::Sql(ty.clone(), value_at(column, index)?),
    }))
}

/// Spreads `values` over the rows that have one, beside whether each row is empty and whether it failed.
fn with_outcomes(values: ArrayRef, outcomes: &[Outcome]) -> Result<ArrayRef> {
    let flags = |test: fn(&Outcome) -> bool| -> ArrayRef {
        Arc::new(BooleanArray::from(outcomes.iter().map(test).collect::<Vec<_>>()))
    };
    let mut indexes = 0_u32..;
    let index = |outcome: &Outcome| matches!(outcome, Outcome::Found | Outcome::Uncastable).then(|| indexes.next())?;
    let values = match values.len() == outcomes.len() {
        true => values,
        false => arrow::compute::take(&values, &outcomes.iter().map(index).collect::<UInt32Array>(), None)?,
    };
    let is_empty = flags(|outcome| *outcome == Outcome::Empty);
    row_array(vec![values, is_empty, flags(|outcome| matches!(outcome, Outcome::Failed | Outcome::Uncastable))], None)
}
