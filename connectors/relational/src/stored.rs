//! What only a table or a view of the source can do, and a query over one cannot.

use std::sync::Arc;

use lakegate_connector::{ColumnInfo, ScanRequest, Write, WriteKind};
use lakegate_types::{Result, bail};

use crate::Query;
use crate::catalog::Catalog;
use crate::definitions::table_fields::{KIND, SHAREABLE};
use crate::names::Described;
use crate::read::Read;
use crate::write::RemoteWrite;

/// More would take much of the source for one query.
const MOST_READERS: usize = 8;

pub(crate) struct Stored {
    pub catalog: Catalog,
    /// It has just the columns that the table shows.
    pub described: Described,
}

impl Stored {
    /// With a filter, it is the source that knows whether to use an index or several processes.
    pub(crate) fn read(&self, query: Query, request: &ScanRequest) -> Read {
        let whole = request.filters.is_empty() && request.limit.is_none();
        if whole && request.parallelism > 1 && self.described.table.text(SHAREABLE) == "YES" {
            let table = self.catalog.full_name(&self.described);
            return Read::Ranges { query, table, readers: request.parallelism.min(MOST_READERS) };
        }
        Read::Plain(query)
    }

    pub(crate) fn begin_write(&self, columns: &[ColumnInfo], kind: WriteKind) -> Result<Arc<dyn Write>> {
        let Self { catalog, described } = self;
        let positions = match kind {
            WriteKind::Insert { columns } => columns,
            WriteKind::Merge { .. } => bail!(NotSupported, "This connector does not support modifying table rows"),
            WriteKind::Analyze(_) => bail!(NotSupported, "This connector does not support analyze"),
        };
        let (mut names, mut written) = (Vec::new(), Vec::new());
        for position in positions {
            let (column, description) = (&columns[position], &described.columns[position]);
            if catalog.own_mapping(description).is_none() {
                bail!(
                    NotSupported,
                    "Underlying type that is mapped to VARCHAR is not supported for INSERT: {}",
                    column.name
                );
            }
            names.push(catalog.dialect.quote(description.text(0)));
            written.push((column.clone(), description.text(3).into()));
        }
        let load =
            catalog.definitions.insert(&catalog.full_name(described), described.table.text(KIND), &names.join(", "));
        if let Some(what) = load.not_transactional.as_ref().filter(|_| !catalog.settings.partial_inserts) {
            bail!(
                NotSupported,
                "'{}' is {what}, so a failed INSERT might leave some of its rows. To accept that, set \
                 insert.non-transactional-insert.enabled=true",
                described.name
            );
        }
        Ok(RemoteWrite::begin(&catalog.pool, catalog.definitions.row_format(), load, written))
    }
}
