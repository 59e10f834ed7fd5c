//! Lists schemas and tables, asking the sources only about the names that a query's filters allow.

use futures::future::{BoxFuture, join_all};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use lakegate_connector::{ColumnId, Domain, Expr, TableKind, names};
use lakegate_execution::Source;
use lakegate_plan::TableName;
use lakegate_types::Result;

use super::INFORMATION_SCHEMA;
use crate::directory::{Directory, Found};
use crate::response::Row;

/// How many requests one listing has open at each source.
const CONCURRENT_REQUESTS: usize = 8;
/// With more names than this, one listing is cheaper than asking for each.
const MAX_EXACT_NAMES: usize = 32;

pub(super) fn tests_only(filter: &Expr, position: usize) -> bool {
    filter.columns().into_iter().eq([ColumnId::at(position)])
}

/// What the filters say about the names of one level.
#[derive(Default)]
struct Names {
    filter: Option<(Expr, ColumnId)>,
    /// The only names that can pass.
    exact: Option<Vec<String>>,
}

impl Names {
    fn new(filters: &[Expr], position: usize) -> Self {
        let filters: Vec<_> = filters.iter().filter(|filter| tests_only(filter, position)).cloned().collect();
        let mut exact = filters.iter().filter_map(exact_names).min_by_key(Vec::len);
        exact.take_if(|names| names.len() > MAX_EXACT_NAMES);
        // Connectors are asked only about lower-case names, and have no others.
        exact.iter_mut().for_each(|names| names.retain(|name| !name.is_empty() && *name == name.to_lowercase()));
        Self { filter: (!filters.is_empty()).then(|| (Expr::and(filters), ColumnId::at(position))), exact }
    }

    fn keep<T>(&self, directory: &Directory, mut items: Vec<T>, name: fn(&T) -> &str) -> Vec<T> {
        // A filter that fails on some name drops none: the engine applies it again, and reports what it must.
        if let Some((filter, column)) = &self.filter
            && let Ok(passed) = directory.test_names(filter, *column, items.iter().map(name).collect())
        {
            let mut passed = passed.into_iter();
            items.retain(|_| passed.next() == Some(true));
        }
        items
    }
}

fn exact_names(filter: &Expr) -> Option<Vec<String>> {
    if !filter.is_call(names::LIKE) {
        let (_, domain) = Domain::of(filter)?;
        return domain.points()?.into_iter().map(|name| name.as_str().map(str::to_owned)).collect();
    }
    let [tested, pattern, escape @ ..] = filter.args.as_slice() else { return None };
    tested.as_column()?;
    let escape = match escape.first() {
        Some(escape) => escape.as_literal()?.as_str()?.chars().next(),
        None => None,
    };
    let (mut name, mut letters) = (String::new(), pattern.as_literal()?.as_str()?.chars());
    while let Some(letter) = letters.next() {
        name.push(match letter {
            _ if Some(letter) == escape => letters.next()?,
            '%' | '_' => return None,
            _ => letter,
        });
    }
    Some(vec![name])
}

pub(super) struct Listing<'a> {
    directory: &'a Directory,
    only_catalog: Option<&'a str>,
    catalogs: Names,
    schemas: Names,
    tables: Names,
}

impl<'a> Listing<'a> {
    /// `positions` are those of the columns with the catalog's, the schema's and the table's name.
    pub(super) fn new(
        directory: &'a Directory,
        only_catalog: Option<&'a str>,
        filters: &[Expr],
        positions: &[usize],
    ) -> Self {
        let level = |level: usize| positions.get(level).map(|at| Names::new(filters, *at)).unwrap_or_default();
        Self { directory, only_catalog, catalogs: level(0), schemas: level(1), tables: level(2) }
    }

    /// Each catalog and schema.
    pub(super) async fn schemas(&self) -> Result<Vec<(String, String)>> {
        self.in_each_catalog(|catalog| {
            async move { Ok(self.listed_schemas(catalog).await?.into_iter().map(|one| (catalog.into(), one)).collect()) }
                .boxed()
        })
        .await
    }

    pub(super) async fn tables(&self) -> Result<Vec<(TableName, TableKind)>> {
        self.in_each_catalog(|catalog| self.listed_tables(catalog).boxed()).await
    }

    /// Each table's name, with what `rows` reads from it.
    pub(super) async fn load(
        &self,
        only_views: bool,
        rows: fn(&Found) -> Vec<Row>,
    ) -> Result<Vec<(TableName, Vec<Row>)>> {
        self.in_each_catalog(|catalog| self.load_catalog(catalog, only_views, rows).boxed()).await
    }

    /// A catalog that fails is left out, unless the query asked for it by name.
    async fn in_each_catalog<T>(&self, list: impl Fn(&'a str) -> BoxFuture<'a, Result<Vec<T>>>) -> Result<Vec<T>> {
        let catalogs = self.directory.catalogs.keys().map(String::as_str);
        let catalogs = catalogs.filter(|name| self.only_catalog.is_none_or(|only| only == *name)).collect();
        let catalogs: Vec<&str> = self.catalogs.keep(self.directory, catalogs, |name| name);
        let by_name = self.only_catalog.is_some() || self.catalogs.exact.as_ref().is_some_and(|names| names.len() == 1);
        let listings: Vec<_> = catalogs.iter().map(|catalog| list(catalog)).collect();
        let mut all = Vec::new();
        for (catalog, listed) in catalogs.iter().zip(join_all(listings).await) {
            match listed {
                Ok(items) => all.extend(items),
                Err(error) if by_name => return Err(error),
                Err(error) => tracing::warn!("Leaving catalog '{catalog}' out of a listing: {error}"),
            }
        }
        Ok(all)
    }

    async fn listed_schemas(&self, catalog: &str) -> Result<Vec<String>> {
        Ok(self.schemas.keep(self.directory, self.directory.schemas(catalog).await?, |name| name))
    }

    /// The schemas to look into, which need not all exist.
    async fn candidate_schemas(&self, catalog: &str) -> Result<Vec<String>> {
        match &self.schemas.exact {
            Some(names) => Ok(names.clone()),
            None => self.listed_schemas(catalog).await,
        }
    }

    async fn listed_tables(&self, catalog: &str) -> Result<Vec<(TableName, TableKind)>> {
        let list = |schema: String| async move {
            let tables = self.directory.tables(catalog, &schema).await?;
            let name = |table| TableName { catalog: catalog.into(), schema: schema.clone(), table };
            let tables = self.tables.keep(self.directory, tables, |table| &table.name);
            Result::<Vec<_>>::Ok(tables.into_iter().map(|table| (name(table.name), table.kind)).collect())
        };
        stream::iter(self.candidate_schemas(catalog).await?).map(list).buffered(CONCURRENT_REQUESTS).try_concat().await
    }

    /// `None` if the catalog describes its tables only one by one.
    async fn load_at_once(
        &self,
        catalog: &str,
        rows: fn(&Found) -> Vec<Row>,
    ) -> Result<Option<Vec<(TableName, Vec<Row>)>>> {
        let only_schema = match self.schemas.exact.as_deref() {
            Some([schema]) if schema != INFORMATION_SCHEMA => Some(schema.as_str()),
            Some([] | [_]) => return Ok(None),
            _ => None,
        };
        let connector = self.directory.connector(catalog)?;
        let Some(tables) = connector.all_tables(only_schema).await? else { return Ok(None) };
        let name = |schema, table| TableName { catalog: catalog.into(), schema, table };
        let mut found = Vec::new();
        for (relation, table) in tables {
            found.push((
                name(relation.schema, relation.name),
                Found::Table(Source { connector: connector.clone(), table }),
            ));
        }
        for table in self.directory.tables(catalog, INFORMATION_SCHEMA).await? {
            let name = name(INFORMATION_SCHEMA.into(), table.name);
            found.extend(self.directory.find(&name, None).await?.map(|table| (name, table)));
        }
        let found = self.schemas.keep(self.directory, found, |(name, _)| &name.schema);
        let mut found = self.tables.keep(self.directory, found, |(name, _)| &name.table);
        found.sort_by(|(left, _), (right, _)| (&left.schema, &left.table).cmp(&(&right.schema, &right.table)));
        Ok(Some(found.into_iter().map(|(name, table)| (name, rows(&table))).collect()))
    }

    /// As in Trino, a table that cannot be loaded is left out, unless the query asked for it by name.
    async fn load_catalog(
        &self,
        catalog: &str,
        only_views: bool,
        rows: fn(&Found) -> Vec<Row>,
    ) -> Result<Vec<(TableName, Vec<Row>)>> {
        let mut names = Vec::new();
        match &self.tables.exact {
            None if !only_views && let Some(loaded) = self.load_at_once(catalog, rows).await? => return Ok(loaded),
            None => {
                let listed = self.listed_tables(catalog).await?.into_iter();
                names.extend(listed.filter(|(_, kind)| !only_views || *kind == TableKind::View).map(|(name, _)| name));
            }
            Some(tables) => {
                for schema in self.candidate_schemas(catalog).await? {
                    let name = |table: &String| TableName {
                        catalog: catalog.into(),
                        schema: schema.clone(),
                        table: table.clone(),
                    };
                    names.extend(tables.iter().map(name));
                }
            }
        }
        let load = |name: TableName| async move {
            match self.directory.find(&name, None).await {
                Ok(found) => Ok(Vec::from_iter(found.map(|found| (name, rows(&found))))),
                Err(error) if self.tables.exact.is_some() => Err(error),
                Err(error) => {
                    tracing::warn!("Leaving table '{name}' out of a listing: {error}");
                    Ok(Vec::new())
                }
            }
        };
        stream::iter(names).map(load).buffered(CONCURRENT_REQUESTS).try_concat().await
    }
}
