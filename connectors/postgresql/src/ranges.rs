//! Scans of ranges of a table's pages, in several sessions that share one snapshot.

use lakegate_relational::{Query, Session, SharedScan, records, unexpected_value};
use lakegate_types::Result;

use crate::definitions::literal;

/// 8 MiB, with the usual page size.
const RANGE_PAGES: u64 = 1024;
/// A smaller table is not worth the round trips.
pub(crate) const LEAST_PAGES: u64 = 4 * RANGE_PAGES;

/// A slow reader leaves the transaction idle between ranges.
const BEGIN: &str =
    "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL idle_in_transaction_session_timeout = 0";
/// Tells servers apart, since behind a load balancer another one may have a snapshot of the same name.
const SERVER: &str = "pg_catalog.pg_postmaster_start_time()::text";

pub(crate) async fn share_scan(session: &mut dyn Session, table: &str) -> Result<SharedScan> {
    // The lock comes before the snapshot, to which a table that was rewritten in between would look empty.
    let lock = format!("LOCK TABLE {table} IN ACCESS SHARE MODE");
    session.execute(&format!("{BEGIN}; {lock}")).await?;
    let sql = format!(
        "SELECT pg_catalog.pg_export_snapshot(), {SERVER}, \
        (pg_catalog.pg_relation_size($1::regclass) / pg_catalog.current_setting('block_size')::int)::text"
    );
    let answer = records(session, &Query::of_text(sql, &[table])).await?.pop().ok_or_else(unexpected_value)?;
    let (snapshot, server) = (literal(answer.text(0)), literal(answer.text(1)));
    let last = answer.number::<u64>(2).ok_or_else(unexpected_value)? / RANGE_PAGES;
    let start = |range: u64| format!("'({},0)'", range * RANGE_PAGES);
    let bounded = (0..last).map(|range| format!("ctid >= {} AND ctid < {}", start(range), start(range + 1)));
    Ok(SharedScan {
        // Waiting for the lock would be waiting behind somebody who waits for the first session.
        join: format!(
            "{BEGIN}; SET TRANSACTION SNAPSHOT {snapshot}; {lock} NOWAIT; SELECT 1 / ({SERVER} = {server})::int"
        ),
        ranges: bounded.chain([format!("ctid >= {}", start(last))]).collect(),
    })
}
