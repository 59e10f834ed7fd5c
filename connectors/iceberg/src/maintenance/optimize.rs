//! `optimize`: choosing the data files to compact.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::SystemTime;

use futures::{StreamExt, TryStreamExt, stream};
use lakegate_connector::{Domain, Expr, Maintenance, Properties, PropertyValues, Summary, column_domains};
use lakegate_types::calendar::PICOS_PER_MICRO;
use lakegate_types::{Result, Value, Zoned, bail};

use super::quantity;
use crate::deletes::Matched;
use crate::manifests::CONCURRENT_READS;
use crate::origin::Origin;
use crate::planning::Listed;
use crate::table::IcebergTable;
use crate::{partition, write};

pub(super) const THRESHOLD: &str = "file_size_threshold";
const DEFAULT_THRESHOLD: u64 = 100 << 20;

pub(super) async fn run(table: &IcebergTable, arguments: &PropertyValues, filters: &[Expr]) -> Result<Maintenance> {
    let threshold = quantity(arguments, THRESHOLD, "128MB", Properties::parse_bytes)?.unwrap_or(DEFAULT_THRESHOLD);
    let nothing = Ok(Maintenance::Done(write::rewrite_metrics(0, 0, 0)));
    if filters == [Expr::boolean(false)] {
        return nothing;
    }
    if !filters.iter().all(|filter| chooses_files(table, filter)) {
        bail!(
            NotSupported,
            "The WHERE clause of optimize may only compare partition columns, \"$partition\", \"$path\" and \
             \"$file_modified_time\" with constants"
        );
    }
    // Files are rewritten whole, so the deletes that the filters rule out apply as well.
    let (matching, all) = (table.plan(filters, None).await?, table.plan(&[], None).await?);
    let candidates = modified_as_asked(table, matching.data().collect(), filters).await?;
    let matched = Matched::new(&candidates, all.deletes());
    let has_deletes = |file: &Listed| !matched.of(file).is_empty();
    let mut partitions: HashMap<_, Vec<_>> = HashMap::new();
    for file in candidates.iter().filter(|file| file.entry.size <= threshold || has_deletes(file)) {
        let partition = (file.manifest.partition_spec_id, partition::identity(file.partition, file.entry));
        partitions.entry(partition).or_default().push(*file);
    }
    // Rows of an earlier spec may belong with those of any file.
    if partitions.keys().all(|(spec, _)| *spec == table.metadata.default_partition_spec_id()) {
        partitions.retain(|_, files| files.len() > 1 || files.iter().any(has_deletes));
    }
    let chosen: Vec<_> = partitions.into_values().flatten().collect();
    if chosen.is_empty() {
        return nothing;
    }
    let mut rows = table.only(chosen.iter().map(|file| file.entry.path.to_string()).collect());
    // The write may want hidden ones, for the rows' lineage.
    rows.columns.iter_mut().for_each(|column| column.hidden = false);
    Ok(Maintenance::Rewrite { rows: Arc::new(rows), write: write::rewrite(table, &chosen)? })
}

fn chooses_files(table: &IcebergTable, filter: &Expr) -> bool {
    match Domain::of(filter).and_then(|(column, _)| table.origins.get(column.position())) {
        Some(Origin::Partition | Origin::Path | Origin::ModifiedTime) => true,
        Some(Origin::Field(path)) => {
            let mut fields = table.metadata.partition_specs_iter().flat_map(|spec| spec.fields());
            fields.any(|field| field.source_id == path.field.id)
        }
        _ => false,
    }
}

/// Manifests do not say when a file was modified.
async fn modified_as_asked<'a>(
    table: &IcebergTable,
    files: Vec<Listed<'a>>,
    filters: &[Expr],
) -> Result<Vec<Listed<'a>>> {
    let is_time = |(place, _): &(usize, Domain)| table.origins.get(*place) == Some(&Origin::ModifiedTime);
    let Some((place, domain)) = column_domains(filters).into_iter().find(is_time) else { return Ok(files) };
    let lookups: Vec<_> = files.iter().map(|file| table.handle.storage().modified(&file.entry.path)).collect();
    let times: Vec<_> = stream::iter(lookups).buffered(CONCURRENT_READS).try_collect().await?;
    let passes = |time: &SystemTime| {
        let millis = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as i128;
        let value = Value::Wide(Zoned::utc(millis * 1000 * i128::from(PICOS_PER_MICRO)).pack());
        Summary::constant(&value, &table.columns[place].ty).may_overlap(&domain)
    };
    Ok(files.into_iter().zip(&times).filter(|(_, time)| passes(time)).map(|(file, _)| file).collect())
}
