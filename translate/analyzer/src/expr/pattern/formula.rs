//! The expressions of `DEFINE` and `MEASURES`. Whatever reads a match becomes a column to the expression around it.

use std::collections::BTreeSet;
use std::mem::replace;
use std::rc::Rc;

use lakegate_plan::{Column, Expr, Formula, MatchedRows, Navigation, Op, Reading};
use lakegate_syntax::ast::{self, ExprKind, Ident};
use lakegate_types::{Result, Type, bail, error};

use super::Labels;
use crate::analyzer::Analyzer;
use crate::expr::CallKind;
use crate::scope::{Resolution, Scope};

#[derive(Default)]
pub(crate) struct PatternState {
    open: Option<OpenFormula>,
    pub(super) is_in_subquery: bool,
}

/// The formula that is being analysed.
pub(super) struct OpenFormula {
    pub(super) labels: Rc<Labels>,
    pub(super) in_window: bool,
    /// Where the enclosing calls say that columns are read. A column's own label chooses the variables.
    pub(super) navigation: Navigation,
    /// In an aggregate's argument, a label chooses the aggregate's rows instead.
    pub(super) in_aggregate: bool,
    /// The labels, or lack of one, of the columns and classifiers in the innermost call.
    pub(super) mentioned: BTreeSet<Option<String>>,
    pub(super) readings: Vec<(Column, Reading)>,
}

impl OpenFormula {
    /// The navigation for a column or classifier with this label, which exists.
    pub(super) fn mention(&mut self, label: Option<&Ident>) -> Navigation {
        self.mentioned.insert(label.map(Ident::canonical));
        let mut navigation = self.navigation.clone();
        if let Some(variables) = label.filter(|_| !self.in_aggregate).and_then(|label| self.labels.get(label)) {
            navigation.among.variables = variables;
        }
        navigation
    }
}

impl<'a> Analyzer<'a> {
    pub(super) fn formula(
        &mut self,
        expr: &'a ast::Expr,
        labels: &Rc<Labels>,
        in_window: bool,
        scope: &Scope<'a>,
    ) -> Result<Formula> {
        if let Some(nested) = self.calls_in(CallKind::Window, [expr]).first() {
            fail!(
                nested.location,
                NestedWindow,
                "Cannot nest window functions or row pattern measures inside pattern recognition expressions"
            )
        }
        let among = MatchedRows { variables: labels.all.clone(), running: true };
        self.pattern.open = Some(OpenFormula {
            labels: labels.clone(),
            in_window,
            navigation: Navigation { among, from_last: true, skip: 0, shift: 0 },
            in_aggregate: false,
            mentioned: BTreeSet::new(),
            readings: Vec::new(),
        });
        let body = self.expr(expr, scope);
        let readings = self.pattern.open.take().map(|open| open.readings).unwrap_or_default();
        Ok(Formula::new(readings, body?))
    }

    pub(super) fn open_formula(&mut self) -> Result<&mut OpenFormula> {
        self.pattern.open.as_mut().ok_or_else(|| error!(GenericInternalError, "No row pattern is being analysed"))
    }

    /// The expression's meaning, if it stands in a formula and means something else there.
    pub(in crate::expr) fn in_formula(&mut self, expr: &'a ast::Expr, scope: &Scope<'a>) -> Result<Option<Expr>> {
        if self.pattern.open.is_none() {
            return Ok(None);
        }
        let refused = match &expr.kind {
            ExprKind::Identifier(_) | ExprKind::Dereference { .. } => {
                return expr.as_qualified_name().map(|name| self.labelled_column(&name, scope)).transpose();
            }
            ExprKind::Function(call) => return self.pattern_call(expr, call, scope),
            _ if !expr.subqueries().is_empty() => return self.pattern_subquery(expr, scope).map(Some),
            ExprKind::Try(_) => "TRY expression",
            ExprKind::Listagg(_) => "LISTAGG",
            ExprKind::Grouping(_) => "GROUPING",
            _ => return Ok(None),
        };
        bail!(NotSupported, "{refused} in pattern recognition context is not yet supported")
    }

    /// The column that stands for a reading.
    pub(super) fn reading(&mut self, name: &str, reading: Reading, ty: Type) -> Result<Expr> {
        let column = self.ids.column(name, ty);
        self.open_formula()?.readings.push((column.clone(), reading));
        Ok(column.expr())
    }

    fn labelled_column(&mut self, name: &ast::QualifiedName, scope: &Scope<'a>) -> Result<Expr> {
        let open = self.open_formula()?;
        let missing = || error!(ColumnNotFound, "Column '{}' cannot be resolved", name.normalized().join("."));
        let (label, column) = match name.parts.as_slice() {
            [column] => (None, column),
            [label, column] if open.labels.get(label).is_some() => (Some(label), column),
            _ => return Err(missing()),
        };
        let name = [column.normalized()];
        let Resolution::Field(field) = scope.resolve(&name)? else { return Err(missing()) };
        if !open.in_window && scope.levels().next().is_some_and(|input| input.matches(&name).next().is_none()) {
            bail!(NotSupported, "Reference to column '{}' from outer scope not allowed in this context", column.value)
        }
        let reading = Reading::Value(open.mention(label), field.column.expr());
        self.reading(&column.value, reading, field.column.ty.clone())
    }

    /// A subquery, with the value that it is compared to, is computed for the input and read like a column.
    fn pattern_subquery(&mut self, expr: &'a ast::Expr, scope: &Scope<'a>) -> Result<Expr> {
        let labels = self.open_formula()?.labels.clone();
        for part in expr.descendants() {
            let is_labelled = part.as_qualified_name().is_some_and(|name| match name.parts.as_slice() {
                [label, _, ..] => labels.get(label).is_some(),
                _ => false,
            });
            if is_labelled || self.reads_match(part) {
                fail!(part.location, NotSupported, "Comparing {part} with a subquery's rows is not yet supported")
            }
        }
        let enclosing = replace(&mut self.pattern, PatternState { open: None, is_in_subquery: true });
        let value = self.expr(expr, scope);
        self.pattern = enclosing;
        let (value, mut outer) = (value?, None);
        value.any(&mut |part| {
            if let Op::Subquery(subquery) = &part.op {
                outer = subquery.plan.outer_columns().into_iter().find_map(|id| self.mentions.get(id));
            }
            outer.is_some()
        });
        if let Some(outer) = outer {
            fail!(
                outer.location,
                NotSupported,
                "Reference to column '{outer}' from outer scope not allowed in this context"
            )
        }
        let (open, ty) = (self.open_formula()?, value.ty.clone());
        let reads_columns = value.args.iter().any(|operand| !operand.columns().is_empty());
        let navigation = if reads_columns { open.mention(None) } else { open.navigation.clone() };
        self.reading("subquery", Reading::Value(navigation, value), ty)
    }
}
