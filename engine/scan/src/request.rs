//! What a query asks of every file.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::datatypes::SchemaRef;
use lakegate_connector::{
    ColumnId, ColumnSource, DeleteKind, Domain, Expr, FileColumn, FileScan, Op, Summary, column_domains, names,
};
use lakegate_functions::Evaluator;
use lakegate_types::{Result, Type, arrow_form, error};

use crate::Context;

pub(crate) struct Request {
    pub(crate) context: Context,
    /// Those that are yielded or tested. Everything else in the scan names a column by its place here.
    pub(crate) columns: Vec<Column>,
    /// Where each of those is in [`FileScan::columns`]. Sorted.
    positions: Vec<usize>,
    pub(crate) stages: Vec<Stage>,
    /// The columns that `results` are made from, without repeats.
    pub(crate) output: Vec<usize>,
    results: Vec<Yielded>,
    pub(crate) schema: SchemaRef,
    /// Whether files without field ids can be read.
    pub(crate) has_names: bool,
}

pub(crate) struct Column {
    pub(crate) name: String,
    pub(crate) ty: Type,
    pub(crate) source: ColumnSource,
    pub(crate) restriction: Option<Restriction>,
    /// Whether it is needed only in the files whose deletes have it as a key.
    pub(crate) only_for_deletes: bool,
}

enum Yielded {
    /// A place in the output.
    Column(usize),
    Computed(Evaluator),
}

/// The values that the filters leave to a column.
pub(crate) struct Restriction {
    allowed: Domain,
    /// `None` for floats: their bounds say nothing of NaN, which is never allowed.
    forbidden: Option<Domain>,
}

/// Which rows of a run meet a [`Restriction`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Passing {
    Nothing,
    Undecided,
    Everything,
}

/// Consecutive filters that need the same columns.
pub(crate) struct Stage {
    pub(crate) inputs: Vec<usize>,
    pub(crate) test: Evaluator,
    /// The column whose [`Restriction`] implies this stage.
    pub(crate) implied_by: Option<usize>,
    /// Whether it is cheap and cannot fail, and so may see any row.
    pub(crate) is_safe: bool,
    pub(crate) pass_rate: PassRate,
}

/// How a stage has done in all threads so far.
#[derive(Default)]
pub(crate) struct PassRate {
    tested: AtomicUsize,
    passed: AtomicUsize,
}

impl PassRate {
    pub(crate) fn add(&self, tested: usize, passed: usize) {
        self.tested.fetch_add(tested, Relaxed);
        self.passed.fetch_add(passed, Relaxed);
    }

    /// Coarse, so that near ties keep their order. A stage that no row has reached comes last.
    fn sixteenths(&self) -> usize {
        (16 * self.passed.load(Relaxed)).checked_div(self.tested.load(Relaxed)).unwrap_or(16)
    }
}

impl Restriction {
    pub(crate) fn new(allowed: Domain, ty: &Type) -> Self {
        Self { forbidden: (!ty.is_float()).then(|| allowed.clone().complement()), allowed }
    }

    pub(crate) fn judge(&self, summary: &Summary) -> Passing {
        if !summary.may_overlap(&self.allowed) {
            Passing::Nothing
        } else if self.forbidden.as_ref().is_some_and(|forbidden| !summary.may_overlap(forbidden)) {
            Passing::Everything
        } else {
            Passing::Undecided
        }
    }
}

impl Request {
    pub(crate) fn new(context: Context, scan: &FileScan, yielded: &[usize], filters: &[Expr]) -> Result<Self> {
        let missing = |position| error!(GenericInternalError, "The table has no column {position}");
        let yielded =
            yielded.iter().map(|position| definition(&scan.columns, *position).ok_or_else(|| missing(*position)));
        let yielded: Vec<_> = yielded.collect::<Result<_>>()?;
        let mut filters = filters.to_vec();
        filters.iter_mut().for_each(|filter| filter.substitute(&|id| definition(&scan.columns, id.position())));
        hoist_safe(&mut filters);

        let read: BTreeSet<_> =
            yielded.iter().chain(&filters).flat_map(Expr::columns).map(ColumnId::position).collect();
        let keys = scan
            .deletes
            .iter()
            .flat_map(|set| if let DeleteKind::Keys { columns } = &set.kind { &columns[..] } else { &[] });
        let positions = Vec::from_iter(read.iter().chain(keys).copied().collect::<BTreeSet<_>>());
        let place = |id: &ColumnId| positions.partition_point(|other| *other < id.position());
        let mut domains = column_domains(&filters);
        let column = |position: &usize| {
            let FileColumn { name, ty, source } =
                scan.columns.get(*position).ok_or_else(|| missing(*position))?.clone();
            let restriction = domains.remove(position).map(|allowed| Restriction::new(allowed, &ty));
            Ok(Column { name, ty, source, restriction, only_for_deletes: !read.contains(position) })
        };
        let columns: Vec<_> = positions.iter().map(column).collect::<Result<_>>()?;

        let stage = |run: &[Expr]| {
            let test = Expr::and(run.iter().cloned());
            let layout = Vec::from_iter(test.columns());
            Ok(Stage {
                inputs: layout.iter().map(place).collect(),
                test: Evaluator::new(&test, &layout, &context.environment)?,
                implied_by: Domain::of(&test).map(|(id, _)| place(&id)),
                is_safe: run.iter().all(is_safe),
                pass_rate: PassRate::default(),
            })
        };
        let stages =
            filters.chunk_by(|left, right| left.columns() == right.columns()).map(stage).collect::<Result<_>>()?;
        let layout = Vec::from_iter(yielded.iter().flat_map(Expr::columns).collect::<BTreeSet<_>>());
        let result = |expr: &Expr| match expr.as_column() {
            Some(id) => Ok(Yielded::Column(layout.partition_point(|other| *other < id))),
            None => Evaluator::new(expr, &layout, &context.environment).map(Yielded::Computed),
        };
        let (output, results) =
            (layout.iter().map(place).collect(), yielded.iter().map(result).collect::<Result<_>>()?);
        let schema = arrow_form::schema(yielded.iter().map(|expr| &expr.ty));
        let is_named = |column: &FileColumn| matches!(&column.source, ColumnSource::Field { field, .. } if !field.names.is_empty());
        let has_names = scan.columns.iter().any(is_named);
        Ok(Self { context, columns, positions, stages, output, results, schema, has_names })
    }

    /// The place among the request's columns of one of the scan's.
    pub(crate) fn place(&self, position: usize) -> usize {
        self.positions.partition_point(|other| *other < position)
    }

    /// The same, unless that column is computed from others.
    pub(crate) fn stored_place(&self, position: usize) -> Option<usize> {
        let place = self.positions.binary_search(&position).ok()?;
        (!matches!(self.columns[place].source, ColumnSource::Inheriting { .. })).then_some(place)
    }

    /// What the scan yields for these values of the output.
    pub(crate) fn batch(&self, output: &[ArrayRef], rows: usize) -> Result<RecordBatch> {
        let column = |result: &Yielded| match result {
            Yielded::Column(place) => Ok(output[*place].clone()),
            Yielded::Computed(evaluator) => evaluator.evaluate(output, rows),
        };
        let columns = self.results.iter().map(column).collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        Ok(RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)?)
    }

    /// The stages to run on rows that are known to meet the restrictions of the columns that are `satisfied`.
    pub(crate) fn stages_for<'a>(&'a self, satisfied: &[bool]) -> impl Iterator<Item = &'a Stage> {
        self.stages.iter().filter(|stage| !stage.implied_by.is_some_and(|column| satisfied[column]))
    }

    /// The same, where of neighbours that are safe, the one that has let the fewest rows through goes first.
    pub(crate) fn ordered_stages<'a>(&'a self, satisfied: &[bool]) -> Vec<&'a Stage> {
        let mut stages: Vec<_> = self.stages_for(satisfied).collect();
        for run in stages.chunk_by_mut(|left, right| left.is_safe && right.is_safe) {
            run.sort_by_cached_key(|stage| stage.pass_rate.sixteenths());
        }
        stages
    }
}

/// Whether it compares a column with constants, or with a join's keys.
fn is_safe(filter: &Expr) -> bool {
    filter.is_call(names::HAS_KEY_BIT) || Domain::of(filter).is_some()
}

/// Puts the safe filters before the first other one that searches a text.
fn hoist_safe(filters: &mut [Expr]) {
    let reads_text = |filter: &Expr| filter.any(&mut |part| matches!(part.ty, Type::Varchar(_)));
    if let Some(first) = filters.iter().position(|filter| reads_text(filter) && !is_safe(filter)) {
        filters[first..].sort_by_cached_key(|filter| !is_safe(filter));
    }
}

/// The column at `position`, in terms of those that files have.
fn definition(columns: &[FileColumn], position: usize) -> Option<Expr> {
    let read = |position: usize| {
        Some(Expr::new(Op::Column(ColumnId::at(position)), Vec::new(), columns.get(position)?.ty.clone()))
    };
    let ColumnSource::Inheriting { stored, inherited } = &columns.get(position)?.source else { return read(position) };
    let add = |sum, term: &usize| Some(Expr::call(names::ADD, vec![sum, read(*term)?], Type::Bigint));
    let sum = inherited.iter().try_fold(Expr::bigint(0), add)?;
    Some(Expr::new(Op::Coalesce, vec![read(*stored)?, sum], Type::Bigint))
}
