//! Makes the fields of rows that a query reads into columns of their scans.
//!
//! A source then reads those fields alone, and takes filters on them as on any column.

use std::collections::{BTreeMap, BTreeSet};

use lakegate_plan::{Column, ColumnId, Expr, Op, Plan, Scan, with_stack};
use lakegate_types::Result;

use crate::Optimizer;

/// A column, and the positions of fields within it.
type Access = (ColumnId, Vec<usize>);
/// The columns that a plan has been given for some accesses.
type Supplied = BTreeMap<Access, Column>;

impl Optimizer<'_> {
    /// Leaves the plan with further columns.
    pub(crate) fn scan_subfields(&mut self, plan: &mut Plan) -> Result<()> {
        self.supply(plan, &BTreeSet::new()).map(drop)
    }

    fn supply(&mut self, plan: &mut Plan, asked: &BTreeSet<Access>) -> Result<Supplied> {
        let mut renamed = Vec::new();
        let mut wanted = match plan {
            Plan::Scan(scan) => return self.widen(scan, asked),
            Plan::Filter { .. }
            | Plan::Join { .. }
            | Plan::Unnest { .. }
            | Plan::Window { .. }
            | Plan::Sort { .. }
            | Plan::Limit { .. } => asked.clone(),
            Plan::Project { columns, .. } => {
                for (column, definition) in columns.iter().filter(|_| !asked.is_empty()) {
                    let Some((id, path)) = access(definition) else { continue };
                    renamed.extend(within(asked, column.id).map(|outer| (outer, (id, [&path[..], &outer.1].concat()))));
                }
                renamed.iter().map(|(_, inner)| inner.clone()).collect()
            }
            Plan::Aggregate { .. } => BTreeSet::new(),
            _ => {
                for input in plan.inputs_mut() {
                    let columns = input.columns();
                    with_stack(|| self.scan_subfields(input))?;
                    *input = input.take().select(&columns);
                }
                return Ok(Supplied::new());
            }
        };
        plan.exprs().into_iter().for_each(|expr| add_accesses(expr, &mut wanted));
        let mut supplied = Supplied::new();
        for input in plan.inputs_mut() {
            supplied.append(&mut with_stack(|| self.supply(input, &wanted))?);
        }
        if !supplied.is_empty() {
            plan.exprs_mut().into_iter().for_each(|expr| replace_accesses(expr, &supplied));
        }
        Ok(match plan {
            Plan::Project { columns, .. } => {
                let pass = |(outer, inner): (&Access, Access)| {
                    let below = supplied.get(&inner)?;
                    let column = self.ids.like(below);
                    columns.push((column.clone(), below.expr()));
                    Some((outer.clone(), column))
                };
                renamed.into_iter().filter_map(pass).collect()
            }
            Plan::Aggregate { .. } => Supplied::new(),
            _ => supplied,
        })
    }

    fn widen(&mut self, scan: &mut Scan, asked: &BTreeSet<Access>) -> Result<Supplied> {
        let of_column = |(column, position): &(Column, usize)| {
            let position = *position;
            within(asked, column.id).map(move |access| (access.clone(), [&[position][..], &access.1].concat()))
        };
        let (accesses, paths): (Vec<_>, Vec<_>) = scan.columns.iter().flat_map(of_column).unzip();
        let mut supplied = Supplied::new();
        if !paths.is_empty()
            && let Some(table) = self.metadata.with_fields(&scan.table, &paths)?
        {
            for (access, (position, field)) in
                accesses.into_iter().zip(table.columns.iter().enumerate().skip(scan.table.columns.len()))
            {
                let column = self.ids.column(&*field.name, field.ty.clone());
                scan.columns.push((column.clone(), position));
                supplied.insert(access, column);
            }
            scan.table = table;
        }
        Ok(supplied)
    }
}

fn within(accesses: &BTreeSet<Access>, column: ColumnId) -> impl Iterator<Item = &Access> {
    accesses.range((column, Vec::new())..).take_while(move |(id, _)| *id == column)
}

/// What `expr` reads, if it is a column or a field within one.
fn access(mut expr: &Expr) -> Option<Access> {
    let mut path = Vec::new();
    while let (Op::Field(index), [row]) = (&expr.op, expr.args.as_slice()) {
        path.push(*index);
        expr = row;
    }
    path.reverse();
    Some((expr.as_column()?, path))
}

fn add_accesses(expr: &Expr, accesses: &mut BTreeSet<Access>) {
    match access(expr) {
        Some((_, path)) if path.is_empty() => {}
        Some(access) => _ = accesses.insert(access),
        None => expr.args.iter().for_each(|arg| with_stack(|| add_accesses(arg, accesses))),
    }
}

fn replace_accesses(expr: &mut Expr, supplied: &Supplied) {
    match access(expr).and_then(|access| supplied.get(&access)) {
        Some(column) => *expr = column.expr(),
        None => expr.args.iter_mut().for_each(|arg| with_stack(|| replace_accesses(arg, supplied))),
    }
}
