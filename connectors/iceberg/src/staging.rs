//! A table's definition between the start of `CREATE [OR REPLACE] TABLE` and its commit.

use std::sync::Arc;

use iceberg::TableUpdate;
use iceberg::spec::{MAIN_BRANCH, TableMetadata, TableMetadataBuilder};
use lakegate_types::{Result, bail, error};

use crate::catalog::Identifier;
use crate::metadata::Metadata;
use crate::warehouse::Warehouse;

pub(crate) enum Staged {
    Create,
    /// Replaces this version of the table, or a later one, and keeps its history.
    Replace(Arc<Metadata>),
}

impl Staged {
    /// The updates that make `table` from nothing.
    pub(crate) fn creation(table: &TableMetadata) -> Vec<TableUpdate> {
        let mut updates = vec![
            TableUpdate::AssignUuid { uuid: table.uuid() },
            TableUpdate::UpgradeFormatVersion { format_version: table.format_version() },
            TableUpdate::SetLocation { location: table.location().to_owned() },
        ];
        updates.extend(definition(table));
        updates
    }

    /// Called when the catalog has no table of this name.
    pub(crate) async fn check_creatable(&self, warehouse: &Warehouse, id: &Identifier) -> Result<()> {
        if let Self::Replace(_) = self {
            bail!(IcebergCommitError, "Table {id} was dropped or renamed while the statement ran");
        }
        warehouse.check_free(id).await
    }

    /// The updates that give `latest` the definition of `staged` and no rows, and their result.
    pub(crate) fn replace(
        &self,
        id: &Identifier,
        latest: &Metadata,
        staged: &TableMetadata,
    ) -> Result<(Vec<TableUpdate>, Metadata)> {
        let Self::Replace(base) = self else { bail!(TableAlreadyExists, "Table {id} already exists") };
        let mut updates = emptying(latest, staged.properties().keys());
        updates.push(TableUpdate::UpgradeFormatVersion { format_version: staged.format_version() });
        updates.extend(definition(staged));
        // The new files already have the staged ids, which a change since then may have given to other fields.
        let mut new_fields =
            staged.current_schema().field_id_to_fields().values().filter(|field| field.id > base.last_column_id());
        let clashes = new_fields.any(|field| {
            let mut others = latest.schemas_iter().filter_map(|schema| schema.field_by_id(field.id));
            others.any(|other| other.name != field.name || other.field_type != field.field_type)
        });
        let replaced = latest.apply(updates.clone()).ok().map(|built| built.metadata).filter(|replaced| {
            !clashes
                && latest.uuid() == staged.uuid()
                && replaced.default_partition_spec() == staged.default_partition_spec()
                && replaced.default_sort_order_id() == staged.default_sort_order_id()
                && (latest.last_partition_id() == base.last_partition_id()
                    || latest.partition_spec_by_id(staged.default_partition_spec_id()).is_some())
        });
        let replaced = replaced.ok_or_else(|| {
            error!(IcebergCommitError, "Failed to commit to {id}: its definition changed while the statement ran")
        })?;
        Ok((updates, latest.successor(replaced)))
    }
}

/// The updates that leave a table no current snapshot, and no properties but those `kept`.
pub(crate) fn emptying<'a>(table: &TableMetadata, kept: impl Iterator<Item = &'a String>) -> Vec<TableUpdate> {
    let kept: Vec<_> = kept.collect();
    let removals = table.properties().keys().filter(|name| !kept.contains(name)).cloned().collect();
    let mut updates = vec![TableUpdate::RemoveProperties { removals }];
    updates.extend(table.current_snapshot().map(|_| TableUpdate::RemoveSnapshotRef { ref_name: MAIN_BRANCH.into() }));
    updates
}

fn definition(table: &TableMetadata) -> [TableUpdate; 7] {
    let last_added = TableMetadataBuilder::LAST_ADDED;
    [
        TableUpdate::AddSchema { schema: (**table.current_schema()).clone() },
        TableUpdate::SetCurrentSchema { schema_id: last_added },
        TableUpdate::AddSpec { spec: (**table.default_partition_spec()).clone().into_unbound() },
        TableUpdate::SetDefaultSpec { spec_id: last_added },
        TableUpdate::AddSortOrder { sort_order: (**table.default_sort_order()).clone() },
        TableUpdate::SetDefaultSortOrder { sort_order_id: last_added.into() },
        TableUpdate::SetProperties { updates: table.properties().clone() },
    ]
}
