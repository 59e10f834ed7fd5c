//! External tables: one table of a source under a name in `lake`, with the columns that a user declared.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use itertools::Itertools;
use lakegate_analyzer::{can_declare, resolve_type};
use lakegate_connector::{ColumnInfo, Connector, RelationName, ScanRequest, Splits, Statistics, Table};
use lakegate_execution::Source;
use lakegate_plan::{ColumnStatistics, TableVersion};
use lakegate_syntax::parse_type;
use lakegate_types::{Result, Type, bail, error};

use super::{Catalogs, ColumnDefinition, PropertyTexts, TableDefinition, scrubbed, starrocks};

pub(crate) struct External {
    pub(crate) definition: TableDefinition,
    /// An error if its resource has been dropped, for one.
    remote: Result<Remote>,
}

struct Remote {
    connector: Arc<dyn Connector>,
    name: RelationName,
    properties: PropertyTexts,
}

impl External {
    pub(crate) fn new(
        definition: TableDefinition,
        resources: &BTreeMap<String, PropertyTexts>,
        catalogs: &Catalogs,
    ) -> Self {
        let remote = starrocks::table_connection(&definition, resources).and_then(|(connection, name)| {
            // Errors speak of the engine, since tables with equal connections share the connector.
            let connector = catalogs.connect(&definition.engine, &connection)?;
            Ok(Remote { connector, name, properties: connection.properties })
        });
        Self { definition, remote }
    }

    pub(crate) fn connector(&self) -> Result<Arc<dyn Connector>> {
        self.remote.as_ref().map(|remote| remote.connector.clone()).map_err(Clone::clone)
    }

    /// The source's own table.
    pub(crate) async fn source_table(&self, version: Option<&TableVersion>) -> Result<Arc<dyn Table>> {
        let Remote { connector, name, properties } = self.remote.as_ref().map_err(Clone::clone)?;
        let table = connector.table(&name.schema, &name.name, version).await;
        let table = table.map_err(|cause| scrubbed(&cause, properties))?;
        table.ok_or_else(|| error!(TableNotFound, "The source of the external table has no table '{name}'"))
    }

    /// The columns are matched anew for each statement, since the source's may have changed.
    pub(crate) async fn open(&self, version: Option<&TableVersion>) -> Result<Source> {
        let source = self.source_table(version).await?;
        let TableDefinition { engine, columns, .. } = &self.definition;
        let matched = columns.iter().map(|column| match_column(engine, column, source.columns()));
        let (positions, columns) = matched.collect::<Result<_>>()?;
        let table = ExternalTable { source, positions, columns, comment: self.definition.comment.clone() };
        Ok(Source { connector: self.connector()?, table: Arc::new(table) })
    }
}

fn match_column(engine: &str, declared: &ColumnDefinition, source: &[ColumnInfo]) -> Result<(usize, ColumnInfo)> {
    let ColumnDefinition { name, nullable, comment, .. } = declared.clone();
    let Some((position, found)) = source.iter().find_position(|column| column.name == name) else {
        let names = source.iter().filter(|column| !column.hidden).map(|column| &column.name).join(", ");
        bail!(
            ColumnNotFound,
            "The source of the external table has no column '{name}' that can be read. It has {names}"
        );
    };
    let ty = resolve_type(&parse_type(&declared.ty)?)?;
    if !can_declare(&found.ty, &ty) {
        let lacks_array = matches!(ty, Type::Array(_)) && !matches!(found.ty, Type::Array(_));
        let remedy = (engine == "elasticsearch" && lacks_array).then(|| {
            let flags = serde_json::json!({"_meta": {"trino": {&name: {"isArray": true}}}});
            format!(
                ". To read it as an array, add {flags} to the index's mapping, with the field's name in its own case"
            )
        });
        bail!(
            TypeMismatch,
            "Column '{name}' of the external table is declared as {ty}, but its source has {}{}",
            found.ty,
            remedy.unwrap_or_default()
        );
    }
    Ok((position, ColumnInfo { name, ty, nullable, hidden: false, comment }))
}

/// It only describes itself. A query reads [`Self::source`], so that everything is pushed down as it is for that.
pub(crate) struct ExternalTable {
    pub(crate) source: Arc<dyn Table>,
    positions: Vec<usize>,
    columns: Vec<ColumnInfo>,
    comment: Option<String>,
}

impl ExternalTable {
    pub(crate) fn of(table: &dyn Table) -> Option<&Self> {
        (table as &dyn Any).downcast_ref()
    }

    /// Each with its position in the source.
    pub(crate) fn declared(&self) -> Arc<[(usize, ColumnInfo)]> {
        self.positions.iter().copied().zip(self.columns.iter().cloned()).collect()
    }
}

#[async_trait]
impl Table for ExternalTable {
    fn columns(&self) -> &[ColumnInfo] {
        &self.columns
    }

    fn comment(&self) -> Option<&str> {
        self.comment.as_deref()
    }

    async fn statistics(&self) -> Result<Statistics> {
        let Statistics { rows, columns } = self.source.statistics().await?;
        // Bounds are values of the source's types.
        let known =
            |position: &usize| ColumnStatistics { bounds: None, ..columns.get(*position).cloned().unwrap_or_default() };
        Ok(Statistics { rows, columns: self.positions.iter().map(known).collect() })
    }

    async fn splits(&self, _request: &ScanRequest) -> Result<Splits> {
        bail!(NotSupported, "An external table can only be queried")
    }
}
