//! What a query asks of every file.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use lakegate_connector::{ColumnId, ColumnInfo, Connector, Domain, Expr, FileField, Summary, column_domains};
use lakegate_functions::Evaluator;
use lakegate_plan::Environment;
use lakegate_types::{Result, Type, arrow_form, error};
use tokio::runtime::Handle;

pub(crate) struct Request {
    pub(crate) connector: Arc<dyn Connector>,
    pub(crate) io: Handle,
    /// Those that are yielded or tested. Everything else in the scan names a column by its place here.
    pub(crate) columns: Vec<Column>,
    pub(crate) stages: Vec<Stage>,
    pub(crate) output: Vec<usize>,
    pub(crate) schema: SchemaRef,
    /// Whether files without field ids can be read.
    pub(crate) has_names: bool,
}

pub(crate) struct Column {
    pub(crate) name: String,
    pub(crate) ty: Type,
    pub(crate) field: FileField,
    pub(crate) restriction: Option<Restriction>,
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
    pub(crate) fn new(
        connector: Arc<dyn Connector>,
        table: &[ColumnInfo],
        fields: &[FileField],
        output: &[usize],
        filters: &[Expr],
        environment: &Arc<Environment>,
        io: Handle,
    ) -> Result<Self> {
        let tested = filters.iter().flat_map(Expr::columns).map(ColumnId::position);
        let positions = Vec::from_iter(tested.chain(output.iter().copied()).collect::<BTreeSet<_>>());
        let place = |position: usize| positions.partition_point(|other| *other < position);
        let mut domains = column_domains(filters);
        let column = |position: &usize| {
            let (info, field) = (table.get(*position).zip(fields.get(*position)))
                .ok_or_else(|| error!(GenericInternalError, "The table has no column {position}"))?;
            let restriction = domains.remove(position).map(|allowed| Restriction::new(allowed, &info.ty));
            Ok(Column { name: info.name.clone(), ty: info.ty.clone(), field: field.clone(), restriction })
        };
        let columns: Vec<_> = positions.iter().map(column).collect::<Result<_>>()?;

        let stage = |run: &[Expr]| {
            let test = Expr::and(run.iter().cloned());
            let layout = Vec::from_iter(test.columns());
            Ok(Stage {
                inputs: layout.iter().map(|id| place(id.position())).collect(),
                test: Evaluator::new(&test, &layout, environment)?,
                implied_by: Domain::of(&test).map(|(id, _)| place(id.position())),
            })
        };
        let stages =
            filters.chunk_by(|left, right| left.columns() == right.columns()).map(stage).collect::<Result<_>>()?;
        let output: Vec<_> = output.iter().copied().map(place).collect();
        let schema = arrow_form::schema(output.iter().map(|column| &columns[*column].ty));
        let has_names = fields.iter().any(|field| !field.names.is_empty());
        Ok(Self { connector, io, columns, stages, output, schema, has_names })
    }

    /// The stages to run on rows that are known to meet the restrictions of the columns that are `satisfied`.
    pub(crate) fn stages_for<'a>(&'a self, satisfied: &[bool]) -> impl Iterator<Item = &'a Stage> {
        self.stages.iter().filter(|stage| !stage.implied_by.is_some_and(|column| satisfied[column]))
    }
}
