//! `system.runtime` and `system.metadata`.

use std::time::Duration;

use itertools::Itertools;
use lakegate_connector::PropertyOwner;
use lakegate_types::calendar::PICOS_PER_MILLI;
use lakegate_types::{Type, Value, Zoned};

use super::{Definition, Rows};
use crate::catalogs::{Backing, Catalog};
use crate::directory::Directory;
use crate::response::{Row, optional_text};
use crate::{Query, TRINO_VERSION};

const TEXT: Type = Type::VARCHAR;
const INSTANT: Type = Type::TimestampTz(3);

pub(super) fn tables() -> Vec<Definition> {
    let queries = [
        (TEXT, "query_id state user source query"),
        (Type::array(TEXT), "resource_group_id"),
        (Type::Bigint, "queued_time_ms analysis_time_ms planning_time_ms"),
        (INSTANT, "created started last_heartbeat end"),
        (TEXT, "error_type error_code"),
    ];
    let nodes = [(TEXT, "node_id http_uri node_version"), (Type::Boolean, "coordinator"), (TEXT, "state")];
    let catalogs = [(TEXT, "catalog_name connector_id connector_name state")];
    let comments = [(TEXT, "catalog_name schema_name table_name comment")];
    let views = [
        (TEXT, "catalog_name schema_name name storage_catalog storage_schema storage_table freshness"),
        (Type::TimestampTz(9), "last_fresh_time"),
        (TEXT, "comment definition"),
    ];
    let comment = Rows::Loaded(|table| vec![vec![optional_text(table.comment())]]);
    let properties = |name, rows| {
        let columns = [(TEXT, "catalog_name property_name default_value type description")];
        Definition::new("metadata", name, &columns, rows)
    };
    vec![
        Definition::new("runtime", "queries", &queries, Rows::Server(query_rows)),
        Definition::new("runtime", "nodes", &nodes, Rows::Server(node_rows)),
        Definition::new("metadata", "catalogs", &catalogs, Rows::Catalogs(catalog_row)),
        Definition::new("metadata", "table_comments", &comments, comment),
        Definition::new("metadata", "materialized_views", &views, Rows::None),
        properties("schema_properties", Rows::Server(|directory| property_rows(directory, PropertyOwner::Schema))),
        properties("table_properties", Rows::Server(|directory| property_rows(directory, PropertyOwner::Table))),
        properties("analyze_properties", Rows::Server(|directory| property_rows(directory, PropertyOwner::Analyze))),
        properties("column_properties", Rows::None),
    ]
}

fn property_rows(directory: &Directory, owner: PropertyOwner<'_>) -> Vec<Row> {
    let mut rows = Vec::new();
    for catalog in directory.catalogs.values() {
        let Backing::Connector(connector) = &catalog.backing else { continue };
        let defaults = if owner == PropertyOwner::Table { connector.table_property_defaults() } else { Vec::new() };
        for property in connector.properties(owner).into_iter().flatten().sorted_by_key(|property| property.name) {
            let ty = property.ty.to_string();
            let default = defaults.iter().find(|(name, _)| *name == property.name).map_or("", |(_, text)| text);
            rows.push([&catalog.name, property.name, default, &ty, property.description].map(Value::text).into());
        }
    }
    rows
}

fn query_rows(directory: &Directory) -> Vec<Row> {
    directory.engine.queries.all().iter().map(|query| query_row(query)).collect()
}

fn query_row(query: &Query) -> Row {
    let status = query.status();
    let millis = |span: Option<Duration>| span.map_or(Value::Null, |span| Value::Int(span.as_millis() as i64));
    let instant = |age: Option<Duration>| {
        age.map_or(Value::Null, |age| {
            let millis = i128::from(query.created.as_millisecond()) + age.as_millis() as i128;
            Value::Wide(Zoned::utc(millis * i128::from(PICOS_PER_MILLI)).pack())
        })
    };
    let planning = status.planned.zip(status.started).map(|(planned, started)| planned.saturating_sub(started));
    let code = status.error.map(|error| error.code());
    vec![
        Value::text(query.id.as_str()),
        Value::text(status.state.name()),
        Value::text(query.user.as_str()),
        optional_text(query.source.as_deref()),
        Value::text(query.sql.as_str()),
        Value::List([Value::text("global")].into()),
        millis(status.started.or(status.ended).or(Some(query.age()))),
        // Analysis is not timed apart from the rest of planning.
        Value::Null,
        millis(planning),
        instant(Some(Duration::ZERO)),
        instant(status.started),
        instant(Some(status.heartbeat)),
        instant(status.ended),
        optional_text(code.map(|code| code.kind().name())),
        optional_text(code.map(|code| code.name())),
    ]
}

fn node_rows(directory: &Directory) -> Vec<Row> {
    let node = &directory.engine.settings.node;
    let [id, uri, version, state] = [&node.id, &node.uri, TRINO_VERSION, "active"].map(Value::text);
    vec![vec![id, uri, version, Value::Boolean(true), state]]
}

fn catalog_row(catalog: &Catalog) -> Row {
    let state = if matches!(catalog.backing, Backing::Broken(_)) { "FAILING" } else { "OPERATIONAL" };
    [&catalog.name, &catalog.name, &catalog.connector_name, state].map(Value::text).into()
}
