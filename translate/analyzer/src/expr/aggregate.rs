//! Aggregate calls, `listagg` and `grouping`.

use itertools::Itertools;
use lakegate_plan::{AggregateCall, Expr, Op};
use lakegate_syntax::ast::{self, ListaggOverflow};
use lakegate_types::{Result, Type, bail};

use super::literal::varchar;
use super::{CallKind, GroupingCall, sort_key};
use crate::analyzer::Analyzer;
use crate::identity::{canonical, canonicalize};
use crate::scope::Scope;

/// What a call may have besides its arguments.
pub(super) struct CallClauses<'a> {
    pub(super) distinct: bool,
    pub(super) order_by: &'a [ast::SortItem],
    pub(super) filter: Option<&'a ast::Expr>,
    pub(super) window: Option<&'a ast::Window>,
    pub(super) ignore_nulls: bool,
}

impl<'a> Analyzer<'a> {
    /// Refuses the calls that cannot stand inside an aggregate or a window function.
    pub(super) fn verify_nesting(&self, call: &ast::Expr, name: &str, window: Option<&ast::Window>) -> Result<()> {
        let inside = |kind| self.calls_in(kind, call.children());
        let windows = inside(CallKind::Window);
        if window.is_some() {
            if let Some(nested) = windows.first() {
                fail!(
                    nested.location,
                    NestedWindow,
                    "Cannot nest window functions or row pattern measures inside window function '{name}'"
                )
            }
            return Ok(());
        }
        let aggregates = inside(CallKind::Aggregate).iter().join(", ");
        if !aggregates.is_empty() {
            bail!(NestedAggregation, "Cannot nest aggregations inside aggregation '{name}': [{aggregates}]")
        }
        if !windows.is_empty() {
            let windows = windows.iter().join(", ");
            bail!(
                NestedWindow,
                "Cannot nest window functions or row pattern measures inside aggregation '{name}': [{windows}]"
            )
        }
        if let Some(nested) = inside(CallKind::Grouping).first() {
            fail!(nested.location, NestedAggregation, "Cannot nest grouping operations inside aggregation '{name}'")
        }
        Ok(())
    }

    /// Completes a call, given its coerced arguments and its type. Gives the column that will hold its result.
    pub(super) fn aggregate_or_window(
        &mut self,
        source: &'a ast::Expr,
        name: &str,
        (args, ty): (Vec<Expr>, Type),
        clauses: &CallClauses<'a>,
        scope: &Scope<'a>,
    ) -> Result<Expr> {
        let call = self.aggregate_call(name, args, clauses, scope)?;
        if let Some(window) = clauses.window {
            return self.window_call(source, (call, ty), window, clauses.ignore_nulls, scope);
        }
        let mut read = call.exprs().into_iter().flat_map(Expr::columns);
        if let Some(output) = read.find(|id| self.calls.outputs.contains(id)) {
            let location = self.mentions.get(output).unwrap_or(source).location;
            fail!(
                location,
                ColumnNotFound,
                "Invalid reference to output projection attribute from ORDER BY aggregation"
            )
        }
        let mut key = call.clone();
        key.exprs_mut().into_iter().for_each(canonicalize);
        let column = self.calls.aggregate_columns.entry(key).or_insert_with(|| {
            let column = self.ids.column(name, ty);
            self.calls.aggregates.push((column.clone(), call));
            column
        });
        Ok(column.expr())
    }

    fn aggregate_call(
        &mut self,
        name: &str,
        args: Vec<Expr>,
        clauses: &CallClauses<'a>,
        scope: &Scope<'a>,
    ) -> Result<AggregateCall> {
        if let Some(argument) = args.iter().find(|argument| clauses.distinct && !argument.ty.is_comparable()) {
            bail!(TypeMismatch, "DISTINCT can only be applied to comparable types (actual: {})", argument.ty)
        }
        let mut order_by = Vec::new();
        for item in clauses.order_by {
            let key = self.expr(&item.expr, scope)?;
            if !key.ty.is_orderable() {
                bail!(TypeMismatch, "ORDER BY can only be applied to orderable types (actual: {})", key.ty)
            }
            if clauses.distinct && !is_argument(&key, &args) {
                fail!(
                    item.expr.location,
                    ExpressionNotInDistinct,
                    "For aggregate function with DISTINCT, ORDER BY expressions must appear in arguments"
                )
            }
            order_by.push(sort_key(key, item));
        }
        let filter = clauses.filter.map(|filter| self.boolean(filter, "Filter expression", scope)).transpose()?;
        Ok(AggregateCall { name: name.into(), args, distinct: clauses.distinct, filter, order_by })
    }

    pub(super) fn listagg(&mut self, source: &'a ast::Expr, call: &'a ast::Listagg, scope: &Scope<'a>) -> Result<Expr> {
        const NAME: &str = "listagg";
        self.verify_nesting(source, NAME, call.window.as_ref())?;
        let value = self.expr(&call.value, scope)?;
        if !matches!(value.ty, Type::Varchar(_)) {
            bail!(TypeMismatch, "Expected expression of varchar, but '{}' has {} type", call.value, value.ty)
        }
        let (fails, filler, with_count) = match &call.overflow {
            ListaggOverflow::Error => (true, "...", false),
            ListaggOverflow::Truncate { filler, with_count } => (false, filler.as_str(), *with_count),
        };
        let arguments =
            vec![value, varchar(&call.separator), Expr::boolean(fails), varchar(filler), Expr::boolean(with_count)];
        let clauses = CallClauses {
            distinct: call.distinct,
            order_by: &call.order_by,
            filter: call.filter.as_ref(),
            window: call.window.as_ref(),
            ignore_nulls: false,
        };
        self.aggregate_or_window(source, NAME, self.resolve(NAME, arguments)?, &clauses, scope)
    }

    pub(super) fn grouping_call(
        &mut self,
        source: &'a ast::Expr,
        columns: &'a [ast::Expr],
        scope: &Scope<'a>,
    ) -> Result<Expr> {
        let ty = match columns.len() {
            ..32 => Type::Integer,
            32..64 => Type::Bigint,
            _ => bail!(TooManyArguments, "GROUPING supports up to 63 column arguments"),
        };
        let arguments = self.exprs(columns, scope)?;
        if arguments.iter().filter_map(Expr::as_column).any(|id| self.calls.outputs.contains(&id)) {
            bail!(
                InvalidArguments,
                "Invalid reference to output of SELECT clause from grouping() expression in ORDER BY"
            )
        }
        let column = self.calls.grouping_columns.entry(arguments.clone()).or_insert_with(|| {
            let column = self.ids.column("grouping", ty);
            let arguments = columns.iter().zip(arguments).collect();
            self.calls.groupings.push(GroupingCall { column: column.clone(), arguments, source });
            column
        });
        Ok(column.expr())
    }
}

/// Whether `key` is one of the arguments, before or after their coercion.
fn is_argument(key: &Expr, arguments: &[Expr]) -> bool {
    let key = canonical(key);
    let uncast = arguments.iter().filter(|argument| argument.op == Op::Cast).flat_map(|cast| &cast.args);
    arguments.iter().chain(uncast).any(|argument| canonical(argument) == key)
}
