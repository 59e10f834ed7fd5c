//! Statements that define schemas and tables.

use std::sync::Arc;

use lakegate_connector::{Alteration, Change, ColumnInfo, ColumnPosition, RelationName, TableDefinition, Write};
use lakegate_types::{Result, bail, error};

use crate::catalog::Catalog;
use crate::names::Described;
use crate::write::{RemoteWrite, apply};
use crate::{Edit, NewColumn};

pub(crate) const FLUSH_PROCEDURE: &str = "flush_metadata_cache";

impl Catalog {
    pub(crate) async fn make_change(&self, change: Change) -> Result<()> {
        let outcome = match change {
            Change::Call { procedure, .. } if procedure == FLUSH_PROCEDURE => Ok(()),
            change => {
                let script = self.script(change).await?;
                let run = self.pool.spawn(|pool| async move {
                    let mut lease = pool.lease().await?;
                    apply(&mut lease, &script).await.map(|()| lease.release())
                });
                run.await
            }
        };
        self.pool.cache.forget();
        outcome
    }

    pub(crate) async fn begin_table(&self, name: &RelationName, table: TableDefinition) -> Result<Arc<dyn Write>> {
        let schema = self.dialect.quote(&self.remote_schema(&name.schema).await?);
        let columns = table.columns.into_iter().map(|column| self.new_column(column));
        let (declared, columns): (Vec<_>, Vec<_>) = columns.collect::<Result<_>>()?;
        let load = self.definitions.create(&schema, &self.new_name(&name.name)?, &declared, table.comment.as_deref());
        let columns = columns.into_iter().map(|column| (column, String::new())).collect();
        Ok(RemoteWrite::begin(&self.pool, self.definitions.row_format(), load, columns))
    }

    fn new_name(&self, name: &str) -> Result<String> {
        match self.definitions.longest_name() {
            Some(limit) if name.len() > limit => {
                bail!(NotSupported, "Name '{name}' is longer than the {limit} bytes that the source keeps")
            }
            _ => Ok(self.dialect.quote(name)),
        }
    }

    /// Also gives the column as its values are to be sent.
    fn new_column(&self, column: ColumnInfo) -> Result<(NewColumn, ColumnInfo)> {
        let Some((remote_type, ty)) = self.definitions.column_type(&column.ty) else {
            bail!(NotSupported, "Unsupported column type: {}", column.ty)
        };
        let (name, nullable) = (self.new_name(&column.name)?, column.nullable);
        let declaration = format!("{name} {remote_type} {}", if nullable { "NULL" } else { "NOT NULL" });
        Ok((NewColumn { name, declaration, nullable, comment: column.comment.clone() }, ColumnInfo { ty, ..column }))
    }

    async fn existing(&self, name: &RelationName) -> Result<Described> {
        let described = self.describe_now(&name.schema, &name.name).await?;
        described.ok_or_else(|| error!(TableNotFound, "Table '{name}' does not exist"))
    }

    fn edit(&self, doing: &str, edit: Edit<'_>) -> Result<String> {
        self.definitions.edit(edit).ok_or_else(|| error!(NotSupported, "This connector does not support {doing}"))
    }

    async fn script(&self, change: Change) -> Result<String> {
        match change {
            Change::CreateSchema { schema, .. } => Ok(format!("CREATE SCHEMA {}", self.new_name(&schema)?)),
            Change::DropSchema { schema } => {
                let remote = self.remote_schema(&schema).await?;
                // MySQL would drop them too.
                if !self.pool.current_records(self.listings.tables(&remote)).await?.is_empty() {
                    bail!(SchemaNotEmpty, "Cannot drop non-empty schema '{schema}'");
                }
                Ok(format!("DROP SCHEMA {}", self.dialect.quote(&remote)))
            }
            Change::RenameSchema { schema, to } => {
                let schema = self.dialect.quote(&self.remote_schema(&schema).await?);
                self.edit("renaming schemas", Edit::RenameSchema { schema: &schema, to: &self.new_name(&to)? })
            }
            Change::DropTable(table) => Ok(format!("DROP TABLE {}", self.full_name(&self.existing(&table).await?))),
            Change::RenameTable { table, to } => {
                let edit = Edit::RenameTable {
                    table: &self.full_name(&self.existing(&table).await?),
                    other_schema: table.schema != to.schema,
                    to_schema: &self.dialect.quote(&self.remote_schema(&to.schema).await?),
                    to: &self.new_name(&to.name)?,
                };
                self.edit("renaming tables across schemas", edit)
            }
            Change::AlterTable { table, alteration } => self.alteration(&self.existing(&table).await?, alteration),
            Change::CreateView { .. } => bail!(NotSupported, "This connector does not support creating views"),
            _ => bail!(NotSupported, "This connector does not support this change"),
        }
    }

    fn alteration(&self, described: &Described, alteration: Alteration) -> Result<String> {
        let table = &self.full_name(described);
        let existing = |name: &str| {
            let mut names = described.columns.iter().map(|column| column.text(0));
            let found = names.find(|remote| remote.to_lowercase() == name).map(|remote| self.dialect.quote(remote));
            found.ok_or_else(|| error!(ColumnNotFound, "Column '{name}' does not exist"))
        };
        match alteration {
            Alteration::Truncate => Ok(format!("TRUNCATE TABLE {table}")),
            Alteration::AddColumn { parent, column, position: ColumnPosition::Last } if parent.is_empty() => {
                self.edit("adding not null columns", Edit::AddColumn { table, column: &self.new_column(column)?.0 })
            }
            Alteration::AddColumn { .. } => bail!(NotSupported, "This connector adds columns only at the end"),
            Alteration::DropColumn { path } => {
                Ok(format!("ALTER TABLE {table} DROP COLUMN {}", existing(&path.join("."))?))
            }
            Alteration::RenameColumn { path, to } => Ok(format!(
                "ALTER TABLE {table} RENAME COLUMN {} TO {}",
                existing(&path.join("."))?,
                self.new_name(&to)?
            )),
            Alteration::DropNotNull { column } => {
                self.edit("dropping a not null constraint", Edit::DropNotNull { table, column: &existing(&column)? })
            }
            Alteration::SetComment(comment) => {
                self.edit("setting table comments", Edit::SetComment { table, comment: comment.as_deref() })
            }
            Alteration::SetColumnComment { column, comment } => {
                let edit = Edit::SetColumnComment { table, column: &existing(&column)?, comment: comment.as_deref() };
                self.edit("setting column comments", edit)
            }
            Alteration::SetType { .. } => bail!(NotSupported, "This connector does not support setting column types"),
            Alteration::SetProperties(_) => {
                bail!(NotSupported, "This connector does not support setting table properties")
            }
        }
    }
}
