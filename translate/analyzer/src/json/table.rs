//! `JSON_TABLE`, as the `UNNEST` of one array. Each path maps its items to rows, and lambdas join those of nested
//! paths to them, so that a parent's columns are computed once for all its children.

use std::collections::HashSet;

use lakegate_plan::{Column, Comparison, Expr, Op, Plan, UnnestInput, names, with_stack};
use lakegate_syntax::ast::{
    Ident, JsonParentChild, JsonPlan, JsonPlanKind, JsonSiblings, JsonTable, JsonTableColumn, JsonTableColumnKind,
    JsonTablePlan, JsonValueBehavior,
};
use lakegate_types::{Result, Type, Value, bail, error};

use super::path::{Invocation, member};
use super::{output, returned_type};
use crate::analyzer::Analyzer;
use crate::expr::row_field;
use crate::scope::{Field, Relation, Scope};

/// How the paths at one level are joined.
#[derive(Clone, Copy)]
enum Joining<'a> {
    Default(JsonParentChild, JsonSiblings),
    Specific(&'a JsonPlan),
}

/// An array of rows, and the position among the table's columns of each of their fields.
struct Rows {
    array: Expr,
    positions: Vec<usize>,
}

impl Rows {
    fn row_type(&self) -> Type {
        self.array.ty.children().first().map_or(Type::Unknown, |&ty| ty.clone())
    }
}

/// A `NESTED PATH`.
#[derive(Clone, Copy)]
struct Nested<'a> {
    path: &'a str,
    name: Option<&'a Ident>,
    columns: &'a [JsonTableColumn],
    whole: &'a JsonTableColumn,
}

struct Table<'t, 'a> {
    analyzer: &'t mut Analyzer<'a>,
    scope: &'t Scope<'a>,
    /// The columns' names, in the order in which they are written.
    names: Vec<&'a Ident>,
    fails_on_error: bool,
}

impl<'a> Analyzer<'a> {
    pub(crate) fn json_table(&mut self, written: &'a JsonTable, scope: &Scope<'a>) -> Result<Relation> {
        let root = &written.invocation;
        let mut inputs = [&root.input].into_iter().chain(root.passing.iter().map(|(value, _)| value));
        inputs.try_for_each(|input| self.verify_scalar(&input.expr, "JSON_TABLE"))?;
        let invocation = self.json_invocation(root, scope)?;
        let mut table = Table { analyzer: self, scope, names: Vec::new(), fails_on_error: written.error_on_error };
        let mut taken = root.path_name.iter().map(Ident::canonical).collect();
        table.collect_names(&written.columns, written.plan.is_some(), &mut taken)?;
        let joining = match &written.plan {
            None => Joining::Default(JsonParentChild::Outer, JsonSiblings::Union),
            Some(JsonTablePlan::Default { parent_child, siblings }) => Joining::Default(*parent_child, *siblings),
            Some(JsonTablePlan::Specific(plan)) => {
                let name = root.path_name.as_ref().ok_or_else(|| unnamed().at(root.path_location))?.canonical();
                if planned_name(plan).is_none_or(|planned| planned != name) {
                    fail!(plan.location, InvalidPlan, "The JSON_TABLE plan must start from the root path, {name}")
                }
                Joining::Specific(plan)
            }
        };
        let rows = table.path(invocation, &written.columns, joining)?;
        let names = table.names;
        let row_type = rows.row_type();
        let column =
            |(&position, ty): (&usize, &Type)| self.ids.column(names[position].canonical().as_str(), ty.clone());
        let columns: Vec<_> = rows.positions.iter().zip(row_type.children()).map(column).collect();
        let mut fields: Vec<_> = rows.positions.iter().zip(&columns).collect();
        fields.sort_by_key(|(position, _)| **position);
        let fields = fields.into_iter().map(|(_, column)| Field::named(column.clone())).collect();
        let collections = vec![UnnestInput { collection: rows.array, columns }];
        let plan = Plan::Unnest { input: Box::new(Plan::single_row()), collections, ordinality: None, outer: false };
        Ok(Relation { plan, fields })
    }
}

impl<'a> Table<'_, 'a> {
    fn collect_names(
        &mut self,
        columns: &'a [JsonTableColumn],
        has_plan: bool,
        taken: &mut HashSet<String>,
    ) -> Result<()> {
        for column in columns {
            let name = name_of(column);
            if let Some(name) = name.filter(|name| !taken.insert(name.canonical())) {
                fail!(name.location, DuplicateColumnOrPathName, "JSON_TABLE has the name {} twice", name.canonical())
            }
            match as_nested(column) {
                Some(_) if has_plan && name.is_none() => return Err(unnamed().at(column.location)),
                Some(nested) => with_stack(|| self.collect_names(nested.columns, has_plan, taken))?,
                None => self.names.extend(name),
            }
        }
        Ok(())
    }

    /// The rows of one path, joined to those of the paths within it.
    fn path(&mut self, invocation: Invocation, columns: &'a [JsonTableColumn], joining: Joining<'a>) -> Result<Rows> {
        let entry = self.analyzer.ids.column("item", Type::anonymous_row([Type::VARCHAR, Type::Bigint]));
        let arguments = invocation.arguments(false, self.fails_on_error);
        let entries = Expr::call(names::JSON_ITEMS, arguments, Type::array(entry.ty.clone()));
        let (mut values, mut positions) = (Vec::new(), Vec::new());
        for column in columns {
            if let Some(value) = self.column(column, &entry).map_err(|error| error.at(column.location))? {
                values.push(value);
                positions.extend(self.names.iter().position(|&name| Some(name) == name_of(column)));
            }
        }
        let nested: Vec<_> = columns.iter().filter_map(as_nested).collect();
        let (join, joining) = match joining {
            Joining::Default(join, _) if !nested.is_empty() => (join, joining),
            Joining::Specific(JsonPlan { kind: JsonPlanKind::ParentChild { join, child, .. }, .. }) => {
                (*join, Joining::Specific(child))
            }
            _ => {
                verify_all_planned(&nested, joining)?;
                return Ok(Rows { array: transform(entries, entry, row(values)), positions });
            }
        };
        let mut unplanned = nested;
        let children = with_stack(|| self.siblings(&mut unplanned, &row_field(entry.expr(), 0)?, joining))?;
        verify_all_planned(&unplanned, joining)?;
        positions.extend(&children.positions);
        let child = self.analyzer.ids.column("child", children.row_type());
        let children = if join == JsonParentChild::Outer { self.or_null_row(children) } else { children.array };
        let joined = if values.is_empty() {
            children
        } else {
            let values = row(values);
            let parent = self.analyzer.ids.column("parent", values.ty.clone());
            let both = row([fields_of(&parent)?, fields_of(&child)?].concat());
            bind(&parent, values, transform(children, child, both))
        };
        Ok(Rows { array: flatten(transform(entries, entry, joined)), positions })
    }

    /// A column's value, given its path's item and that item's number.
    fn column(&mut self, column: &'a JsonTableColumn, entry: &Column) -> Result<Option<Expr>> {
        let invocation = |analyzer: &Analyzer, name: &Ident, path: &Option<String>| {
            let implicit = || format!("lax ${}", member(&name.canonical()));
            analyzer.json_path(row_field(entry.expr(), 0)?, &path.clone().unwrap_or_else(implicit), Vec::new())
        };
        match &column.kind {
            JsonTableColumnKind::Nested { .. } => return Ok(None),
            JsonTableColumnKind::Ordinality(_) => row_field(entry.expr(), 1),
            JsonTableColumnKind::Value { name, data_type, path, options } => {
                for behavior in [&options.on_empty, &options.on_error] {
                    if let Some(JsonValueBehavior::Default(default)) = behavior {
                        self.analyzer.verify_scalar(default, "JSON_TABLE")?;
                    }
                }
                let (invocation, ty) = (invocation(self.analyzer, name, path)?, returned_type(Some(data_type))?);
                self.analyzer.scalar_at_path(invocation, ty, options, self.fails_on_error, self.scope)
            }
            JsonTableColumnKind::Query { name, data_type, format, path, options } => {
                let invocation = invocation(self.analyzer, name, path)?;
                let text = self.analyzer.json_at_path(invocation, options, self.fails_on_error)?;
                output(text, &returned_type(Some(data_type))?, *format)
            }
        }
        .map(Some)
    }

    /// Joins the paths that `joining` names, and takes them out of `unplanned`.
    fn siblings(&mut self, unplanned: &mut Vec<Nested<'a>>, item: &Expr, joining: Joining<'a>) -> Result<Rows> {
        let (join, parts): (_, Result<Vec<_>>) = match joining {
            Joining::Default(_, join) => {
                (join, unplanned.drain(..).map(|path| self.nested(path, item, joining)).collect())
            }
            Joining::Specific(JsonPlan { kind: JsonPlanKind::Siblings { join, plans }, .. }) => {
                let part = |plan| with_stack(|| self.siblings(unplanned, item, Joining::Specific(plan)));
                (*join, plans.iter().map(part).collect())
            }
            Joining::Specific(plan) => {
                let name = planned_name(plan);
                let Some(index) = unplanned.iter().position(|path| path.name.map(Ident::canonical) == name) else {
                    let name = name.unwrap_or_default();
                    fail!(plan.location, InvalidPlan, "The JSON_TABLE plan has {name} twice, or where no such path is")
                };
                return self.nested(unplanned.remove(index), item, joining);
            }
        };
        let mut parts = parts?.into_iter();
        let first = parts.next().ok_or_else(|| error!(InvalidPlan, "The JSON_TABLE plan joins no paths"))?;
        parts.try_fold(first, |left, right| self.join(join, left, right))
    }

    fn nested(&mut self, nested: Nested<'a>, item: &Expr, joining: Joining<'a>) -> Result<Rows> {
        let invocation = self.analyzer.json_path(item.clone(), nested.path, Vec::new());
        self.path(invocation.map_err(|error| error.at(nested.whole.location))?, nested.columns, joining)
    }

    fn join(&mut self, join: JsonSiblings, left: Rows, right: Rows) -> Result<Rows> {
        let [first, second] = [&left, &right].map(|rows| self.analyzer.ids.column("sibling", rows.row_type()));
        let nulls = |column: &Column| column.ty.children().into_iter().cloned().map(Expr::null).collect();
        let array = if join == JsonSiblings::Cross {
            let seconds = self.analyzer.ids.column("siblings", right.array.ty.clone());
            let both = row([fields_of(&first)?, fields_of(&second)?].concat());
            let product = flatten(transform(left.array, first, transform(seconds.expr(), second, both)));
            bind(&seconds, right.array, product)
        } else {
            let only_first = row([fields_of(&first)?, nulls(&second)].concat());
            let only_second = row([nulls(&first), fields_of(&second)?].concat());
            let ty = Type::array(only_first.ty.clone());
            let parts = vec![transform(left.array, first, only_first), transform(right.array, second, only_second)];
            Expr::call("concat", parts, ty)
        };
        Ok(Rows { array, positions: [left.positions, right.positions].concat() })
    }

    /// One row of NULLs takes the place of none.
    fn or_null_row(&mut self, rows: Rows) -> Expr {
        let found = self.analyzer.ids.column("children", rows.array.ty.clone());
        let nulls = Value::List(vec![Value::Null; rows.positions.len()].into());
        let null_row = Expr::literal(Value::List([nulls].into()), found.ty.clone());
        let count = Expr::call("cardinality", vec![found.expr()], Type::Bigint);
        bind(
            &found,
            rows.array,
            Expr::if_else(count.compare(Comparison::Equal, Expr::bigint(0)), null_row, found.expr()),
        )
    }
}

fn unnamed() -> lakegate_types::Error {
    error!(MissingPathName, "The JSON paths must be named when JSON_TABLE has a PLAN")
}

fn verify_all_planned(unplanned: &[Nested], joining: Joining) -> Result<()> {
    if let (Some(Nested { name: Some(name), .. }), Joining::Specific(_)) = (unplanned.first(), joining) {
        bail!(InvalidPlan, "The JSON_TABLE plan leaves out the path {}", name.canonical())
    }
    Ok(())
}

/// The path that a plan starts from, unless it joins siblings.
fn planned_name(plan: &JsonPlan) -> Option<String> {
    match &plan.kind {
        JsonPlanKind::Path(name) | JsonPlanKind::ParentChild { parent: name, .. } => Some(name.canonical()),
        JsonPlanKind::Siblings { .. } => None,
    }
}

fn name_of(column: &JsonTableColumn) -> Option<&Ident> {
    use JsonTableColumnKind::*;
    match &column.kind {
        Ordinality(name) | Value { name, .. } | Query { name, .. } => Some(name),
        Nested { path_name, .. } => path_name.as_ref(),
    }
}

fn as_nested(whole: &JsonTableColumn) -> Option<Nested<'_>> {
    let JsonTableColumnKind::Nested { path, path_name, columns } = &whole.kind else { return None };
    Some(Nested { path, name: path_name.as_ref(), columns, whole })
}

fn row(values: Vec<Expr>) -> Expr {
    crate::expr::row(values.into_iter().map(|value| (None, value)))
}

fn fields_of(row: &Column) -> Result<Vec<Expr>> {
    (0..row.ty.children().len()).map(|position| row_field(row.expr(), position)).collect()
}

fn bind(name: &Column, value: Expr, body: Expr) -> Expr {
    let ty = body.ty.clone();
    Expr::new(Op::Let(name.id), vec![value, body], ty)
}

fn transform(array: Expr, element: Column, body: Expr) -> Expr {
    let ty = body.ty.clone();
    let lambda = Expr::new(Op::Lambda(vec![element]), vec![body], ty.clone());
    Expr::call("transform", vec![array, lambda], Type::array(ty))
}

fn flatten(arrays: Expr) -> Expr {
    let ty = arrays.ty.children().first().map_or(Type::Unknown, |&ty| ty.clone());
    Expr::call("flatten", vec![arrays], ty)
}
