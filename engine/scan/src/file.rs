//! Opening a file, and listing the row groups that it takes to answer the request.

use std::ops::Range;
use std::sync::Arc;

use lakegate_connector::{FileLocation, FileSplit, Summary};
use lakegate_types::Result;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, RowSelection, RowSelector};

use crate::footer;
use crate::projection::{self, Binding, Stored, constant_of};
use crate::pruning::{Judge, byte_ranges};
use crate::request::{Column, Passing, Request};
use crate::source::{Cause, Source};

/// What a decoded value takes besides its bytes in the file: at most a view, or 128 bits.
const VALUE_BYTES: usize = 16;

/// The rows of one row group that statistics do not rule out.
pub(crate) struct Group {
    /// One for each of the request's columns.
    pub(crate) bindings: Arc<[Binding]>,
    /// For each of the request's columns, whether its restriction is known to hold in every row.
    pub(crate) satisfied: Vec<bool>,
    pub(crate) rows: RowSelection,
    /// `None` if the request needs nothing that is in the file.
    pub(crate) data: Option<GroupData>,
}

pub(crate) struct GroupData {
    pub(crate) source: Source,
    pub(crate) footer: ArrowReaderMetadata,
    pub(crate) index: usize,
    /// What `source` must hold for decoding.
    pub(crate) ranges: Vec<Range<u64>>,
}

impl Group {
    /// About how much memory one decoded row of these columns takes.
    pub(crate) fn row_bytes(&self, columns: impl IntoIterator<Item = usize>) -> usize {
        let Some(data) = &self.data else { return 0 };
        let group = data.footer.metadata().row_group(data.index);
        let leaves = columns.into_iter().filter_map(|column| self.bindings[column].stored()).flat_map(|at| &at.leaves);
        let per_row = |total: i64| usize::try_from(total / group.num_rows().max(1)).unwrap_or(0);
        let bytes = leaves.filter_map(|leaf| group.columns().get(*leaf)).map(|chunk| {
            let values = per_row(chunk.num_values()).saturating_mul(VALUE_BYTES);
            per_row(chunk.uncompressed_size()).saturating_add(values)
        });
        bytes.fold(0, usize::saturating_add)
    }
}

pub(crate) async fn open(request: Arc<Request>, split: FileSplit, location: FileLocation) -> Result<Vec<Group>> {
    let columns = request.columns.as_slice();
    let constants = columns.iter().map(|column| constant_of(&column.field, &split.constants).cloned());
    if let Some((constants, rows)) = constants.collect::<Option<Vec<_>>>().zip(split.rows) {
        let bindings: Arc<[_]> = constants.into_iter().map(Binding::Constant).collect();
        let verdicts: Vec<_> = columns.iter().zip(&*bindings).map(|(column, at)| judge_constant(column, at)).collect();
        return Ok(Vec::from_iter(whole_group(bindings, &verdicts, rows as usize)));
    }

    let mut source = Source::open(request.connector.as_ref(), &split, location)?;
    let mut footer = footer::read(&mut source).await?;
    let bindings: Arc<[_]> = source.guard(|| projection::bind(&request, &footer, &split.constants))?.into();
    if split.rows.is_some_and(|rows| rows != footer.metadata().file_metadata().num_rows().cast_unsigned()) {
        return Err(source.bad_data("its number of rows is not the one in the table's metadata"));
    }
    let mut groups = source.guard(|| prune_groups(columns, &bindings, &footer))?;
    let indexed = |(index, group): &(usize, Group)| {
        undecided(columns, group, &footer).iter().any(|judge| judge.has_page_index(*index))
    };
    if source.guard(|| Ok(groups.iter().any(indexed)))? {
        footer = footer::with_page_index(&source, &footer).await?;
    }
    source.guard(|| {
        for (index, group) in &mut groups {
            for judge in undecided(columns, group, &footer) {
                if let Some(pages) = judge.pages(*index)? {
                    group.rows = group.rows.intersection(&pages);
                }
            }
            let ranges = byte_ranges(footer.metadata(), *index, &needed_leaves(&request, group), &group.rows);
            group.data = Some(GroupData { source: source.clone(), footer: footer.clone(), index: *index, ranges });
        }
        Ok(groups.into_iter().map(|(_, group)| group).filter(|group| group.rows.selects_any()).collect())
    })
}

fn judge_constant(column: &Column, binding: &Binding) -> Passing {
    match (binding, &column.restriction) {
        (Binding::Constant(value), Some(restriction)) => restriction.judge(&Summary::constant(value, &column.ty)),
        _ => Passing::Undecided,
    }
}

fn judge_of<'a>(column: &'a Column, binding: &Binding, footer: &'a ArrowReaderMetadata) -> Option<Judge<'a>> {
    Judge::new(footer, binding.stored()?, &column.ty, column.restriction.as_ref()?)
}

fn whole_group(bindings: Arc<[Binding]>, verdicts: &[Passing], rows: usize) -> Option<Group> {
    (rows > 0 && !verdicts.contains(&Passing::Nothing)).then(|| Group {
        bindings,
        satisfied: verdicts.iter().map(|passing| *passing == Passing::Everything).collect(),
        rows: vec![RowSelector::select(rows)].into(),
        data: None,
    })
}

/// The row groups that may pass, with their places in the file.
fn prune_groups(
    columns: &[Column],
    bindings: &Arc<[Binding]>,
    footer: &ArrowReaderMetadata,
) -> Result<Vec<(usize, Group)>, Cause> {
    let stored_groups = footer.metadata().row_groups();
    let judge = |(column, binding)| match judge_of(column, binding, footer) {
        Some(judge) => judge.row_groups(),
        None => Ok(vec![judge_constant(column, binding); stored_groups.len()]),
    };
    let by_column = columns.iter().zip(bindings.iter()).map(judge).collect::<Result<Vec<_>, _>>()?;
    let mut groups = Vec::new();
    for (index, stored) in stored_groups.iter().enumerate() {
        let verdicts: Vec<_> = by_column.iter().map(|verdicts| verdicts[index]).collect();
        groups
            .extend(whole_group(bindings.clone(), &verdicts, stored.num_rows().try_into()?).map(|kept| (index, kept)));
    }
    Ok(groups)
}

/// The restricted columns in which the page index may still rule rows out.
fn undecided<'a>(columns: &'a [Column], group: &Group, footer: &'a ArrowReaderMetadata) -> Vec<Judge<'a>> {
    let open = (0..columns.len()).filter(|column| !group.satisfied[*column]);
    open.filter_map(|column| judge_of(&columns[column], &group.bindings[column], footer)).collect()
}

fn needed_leaves(request: &Request, group: &Group) -> Vec<usize> {
    let tested = request.stages_for(&group.satisfied).flat_map(|stage| &stage.inputs);
    let stored = tested.chain(&request.output).filter_map(|column| group.bindings[*column].stored());
    let mut leaves: Vec<_> = stored.flat_map(|Stored { leaves, .. }| leaves.iter().copied()).collect();
    leaves.sort_unstable();
    leaves.dedup();
    leaves
}
