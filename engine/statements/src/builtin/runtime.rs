//! `system.runtime`.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use jiff::Timestamp;
use lakegate_types::calendar::PICOS_PER_MILLI;
use lakegate_types::{Type, Value, Zoned};

use super::{Definition, Rows};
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
    let tasks = [
        (TEXT, "node_id task_id stage_id query_id state"),
        (Type::Bigint, "splits queued_splits running_splits completed_splits"),
        (Type::Bigint, "split_scheduled_time_ms split_cpu_time_ms split_blocked_time_ms"),
        (Type::Bigint, "internal_network_input_bytes processed_input_bytes processed_input_rows"),
        (Type::Bigint, "output_bytes output_rows physical_input_bytes physical_written_bytes"),
        (INSTANT, "created start last_heartbeat end"),
    ];
    let transactions = [
        (TEXT, "transaction_id isolation_level"),
        (Type::Boolean, "read_only auto_commit_context"),
        (INSTANT, "create_time"),
        (Type::Bigint, "idle_time_secs"),
        (TEXT, "written_catalog"),
        (Type::array(TEXT), "catalogs"),
    ];
    let rules = [
        (TEXT, "rule_name"),
        (Type::Bigint, "invocations matches failures"),
        (Type::Double, "average_time"),
        (Type::map(Type::Double, Type::Double), "time_distribution_percentiles"),
    ];
    vec![
        Definition::new("runtime", "queries", &queries, Rows::Server(query_rows)),
        Definition::new("runtime", "nodes", &nodes, Rows::Server(node_rows)),
        Definition::new("runtime", "tasks", &tasks, Rows::Server(task_rows)),
        Definition::new("runtime", "transactions", &transactions, Rows::Server(transaction_rows)),
        Definition::new("runtime", "optimizer_rule_stats", &rules, Rows::None),
    ]
}

fn millis(span: Option<Duration>) -> Value {
    span.map_or(Value::Null, |span| Value::Int(span.as_millis() as i64))
}

fn instant(start: Timestamp, later: Option<Duration>) -> Value {
    later.map_or(Value::Null, |later| {
        let millis = i128::from(start.as_millisecond()) + later.as_millis() as i128;
        Value::Wide(Zoned::utc(millis * i128::from(PICOS_PER_MILLI)).pack())
    })
}

fn query_rows(directory: &Directory) -> Vec<Row> {
    directory.engine.queries.visible_to(&directory.session).iter().map(|query| query_row(query)).collect()
}

fn query_row(query: &Query) -> Row {
    let status = query.status();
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
        instant(query.created, Some(Duration::ZERO)),
        instant(query.created, status.started),
        instant(query.created, Some(status.heartbeat)),
        instant(query.created, status.ended),
        optional_text(code.map(|code| code.kind().name())),
        optional_text(code.map(|code| code.name())),
    ]
}

fn node_rows(directory: &Directory) -> Vec<Row> {
    let node = &directory.engine.settings.node;
    let [id, uri, version, state] = [&node.id, &node.uri, TRINO_VERSION, "active"].map(Value::text);
    vec![vec![id, uri, version, Value::Boolean(true), state]]
}

fn task_rows(directory: &Directory) -> Vec<Row> {
    let node = &directory.engine.settings.node.id;
    directory.engine.queries.visible_to(&directory.session).iter().filter_map(|query| task_row(query, node)).collect()
}

/// A query that has been planned is one task. What is not measured is NULL.
fn task_row(query: &Query, node: &str) -> Option<Row> {
    let status = query.status();
    let (planned, splits) = (status.planned?, query.splits(status.state));
    let (task, stage) = (format!("{}.0.0.0", query.id), format!("{}.0", query.id));
    let count = |count: u64| Value::Int(i64::try_from(count).unwrap_or(i64::MAX));
    let (rows, bytes) = (count(query.progress.rows.load(Relaxed)), count(query.progress.bytes.load(Relaxed)));
    let running = millis(Some(status.ended.unwrap_or_else(|| query.age()).saturating_sub(planned)));
    let mut row = Vec::from([node, &task, &stage, &query.id, status.state.name()].map(Value::text));
    row.extend([splits.total, splits.queued, splits.running, splits.completed].map(count));
    row.extend([running, Value::Null, Value::Null, count(0), bytes.clone(), rows]);
    row.extend([Value::Null, Value::Null, bytes, Value::Null]);
    let times = [Some(planned), Some(planned), Some(status.heartbeat), status.ended];
    row.extend(times.map(|age| instant(query.created, age)));
    Some(row)
}

fn transaction_rows(directory: &Directory) -> Vec<Row> {
    let open = directory.engine.transactions.visible_to(&directory.session);
    let rows = open.into_iter().map(|(id, transaction, idle)| {
        let catalogs = transaction.catalogs.lock().iter().map(|name| Value::text(name.as_str())).collect();
        vec![
            Value::text(id),
            Value::text(transaction.level.to_string().trim_start_matches("ISOLATION LEVEL ")),
            Value::Boolean(transaction.read_only),
            Value::Boolean(false),
            instant(transaction.created, Some(Duration::ZERO)),
            Value::Int(idle.as_secs() as i64),
            Value::Null,
            Value::List(catalogs),
        ]
    });
    rows.collect()
}
