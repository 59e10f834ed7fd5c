//! A table's definition between the start of `CREATE [OR REPLACE] TABLE` and its commit.

use std::collections::HashMap;
use std::sync::Arc;

use iceberg::TableUpdate;
use iceberg::spec::{
    FormatVersion, MAIN_BRANCH, Schema, SortOrder, TableMetadata, TableMetadataBuilder, UnboundPartitionSpec,
};
use lakegate_types::{Result, error};

use crate::catalog::Identifier;
use crate::metadata::Metadata;

#[derive(Clone)]
pub(crate) enum Stage {
    /// The table has its definition already.
    Existing,
    Create,
    /// Replaces this version of the table, or a later one, and keeps its history.
    Replace(Arc<Metadata>),
}

pub(crate) struct Definition {
    pub(crate) version: FormatVersion,
    pub(crate) schema: Schema,
    pub(crate) spec: UnboundPartitionSpec,
    pub(crate) order: SortOrder,
    pub(crate) properties: HashMap<String, String>,
}

impl Definition {
    fn of(table: &TableMetadata) -> Self {
        Self {
            version: table.format_version(),
            schema: (**table.current_schema()).clone(),
            spec: (**table.default_partition_spec()).clone().into_unbound(),
            order: (**table.default_sort_order()).clone(),
            properties: table.properties().clone(),
        }
    }

    /// The updates that give `table` this definition and no current snapshot.
    pub(crate) fn replacing(self, table: &TableMetadata) -> Vec<TableUpdate> {
        let removals = table.properties().keys().filter(|name| !self.properties.contains_key(*name)).cloned().collect();
        let emptied = table.current_snapshot().map(|_| TableUpdate::RemoveSnapshotRef { ref_name: MAIN_BRANCH.into() });
        emptied.into_iter().chain([TableUpdate::RemoveProperties { removals }]).chain(self.updates()).collect()
    }

    fn updates(self) -> [TableUpdate; 8] {
        let last_added = TableMetadataBuilder::LAST_ADDED;
        [
            TableUpdate::UpgradeFormatVersion { format_version: self.version },
            TableUpdate::AddSchema { schema: self.schema },
            TableUpdate::SetCurrentSchema { schema_id: last_added },
            TableUpdate::AddSpec { spec: self.spec },
            TableUpdate::SetDefaultSpec { spec_id: last_added },
            TableUpdate::AddSortOrder { sort_order: self.order },
            TableUpdate::SetDefaultSortOrder { sort_order_id: last_added.into() },
            TableUpdate::SetProperties { updates: self.properties },
        ]
    }
}

/// The updates that make `table` from nothing.
pub(crate) fn creation(table: &TableMetadata) -> Vec<TableUpdate> {
    let mut updates = vec![TableUpdate::AssignUuid { uuid: table.uuid() }];
    updates.extend(Definition::of(table).updates());
    updates.push(TableUpdate::SetLocation { location: table.location().to_owned() });
    updates
}

/// The updates that turn `latest` into `staged`, which was drafted from `base`, and their result.
pub(crate) fn replacement(
    id: &Identifier,
    base: &TableMetadata,
    latest: &Metadata,
    staged: &TableMetadata,
) -> Result<(Vec<TableUpdate>, Metadata)> {
    let changed =
        || error!(IcebergCommitError, "Failed to commit to {id}: its definition changed while the statement ran");
    let updates = Definition::of(staged).replacing(latest);
    let replaced = latest.apply(updates.clone()).map_err(|_| changed())?.metadata;
    // The new files already have the staged ids, which a change since then may have given to something else.
    let mut new_fields =
        staged.current_schema().field_id_to_fields().values().filter(|field| field.id > base.last_column_id());
    let fields_clash = new_fields.any(|field| {
        let mut others = latest.schemas_iter().filter_map(|schema| schema.field_by_id(field.id));
        others.any(|other| other.name != field.name || other.field_type != field.field_type)
    });
    if fields_clash
        || replaced.default_partition_spec() != staged.default_partition_spec()
        || replaced.default_sort_order_id() != staged.default_sort_order_id()
    {
        return Err(changed());
    }
    Ok((updates, latest.successor(replaced)))
}
