//! `system.query`: a query in the source's own SQL, as a table.
//!
//! It must be one whole statement by itself, and it runs only inside `FROM (…)`, where a database allows nothing but a
//! query. [`Read::Guarded`] deals with the functions that it calls.

use std::sync::Arc;

use async_trait::async_trait;
use lakegate_connector::{
    ColumnInfo, Expr, RemoteSplit, ScanRequest, Splits, Support, Table, TableFunction, TableParameter,
};
use lakegate_types::{Result, Type, Value, bail, error};

use crate::catalog::{Catalog, refuse_clash};
use crate::query::describe;
use crate::read::{BEGIN_READ_ONLY, Read};
use crate::relation::Relation;
use crate::{Mapping, ResultColumn};

pub(crate) struct QueryFunction(pub Catalog);

/// The line break ends a comment.
pub fn subquery(query: &str) -> String {
    format!("({query}\n) o")
}

#[async_trait]
impl TableFunction for QueryFunction {
    fn parameters(&self) -> Vec<TableParameter> {
        vec![TableParameter { name: "QUERY", ty: Type::VARCHAR, default: None }]
    }

    async fn call(&self, arguments: &[Value]) -> Result<Arc<dyn Table>> {
        let Self(catalog) = self;
        let query = arguments.first().and_then(Value::as_str);
        let query = query.ok_or_else(|| error!(InvalidFunctionArgument, "QUERY is null"))?;
        let query = query.trim_end_matches(|letter: char| letter == ';' || letter.is_ascii_whitespace()).to_owned();
        let from = subquery(&query);
        let described = catalog.pool.spawn(|pool| async move {
            let mut lease = pool.lease().await?;
            lease.execute(BEGIN_READ_ONLY).await?;
            let columns = pool.watch(lease.session()?.describe(&query)).await?;
            lease.close();
            Ok(columns)
        });
        let described = described.await?;
        if described.is_empty() {
            bail!(NotSupported, "Query not supported: only a statement that gives columns can be passed through");
        }
        refuse_clash("a result", described.iter().map(|column| &column.description))?;

        let mut columns = Vec::new();
        for ResultColumn { description, testable } in &described {
            let (name, ty) = (description.text(0), description.text(3));
            let Some(mapping) = catalog.mapping(description) else {
                bail!(NotSupported, "Column '{name}' has the unsupported type {ty}. Cast it in the query")
            };
            let mapping = if *testable { mapping } else { Mapping::untested(mapping.ty, mapping.select) };
            columns.push((ColumnInfo::new(name, mapping.ty.clone()), name.into(), mapping));
        }
        Ok(Arc::new(PassedThrough(Relation::stored(catalog.dialect.clone(), from, "query", columns))))
    }
}

/// It takes filters and a limit, but is never part of another table's statement, which would be unguarded.
struct PassedThrough(Relation);

#[async_trait]
impl Table for PassedThrough {
    fn columns(&self) -> &[ColumnInfo] {
        &self.0.infos
    }

    fn support(&self, filter: &Expr) -> Result<Support> {
        Ok(self.0.support(filter))
    }

    fn describe(&self, request: &ScanRequest) -> Vec<String> {
        describe(self.0.query(request, None))
    }

    async fn splits(&self, request: &ScanRequest) -> Result<Splits> {
        Ok(Splits::Remote(vec![RemoteSplit::new(&Read::Guarded(self.0.query(request, None)?))?]))
    }
}
