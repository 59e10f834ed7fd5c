//! Checks and describes a user's own query.

use lakegate_relational::{Query, ResultColumn, Session, records};
use lakegate_types::{Result, bail};
use tokio_postgres::Column;

use crate::listings::describe;

/// A read-only transaction does not stop all of the server's and its extensions' functions: some write files, reach
/// other databases or end sessions. All such are volatile, and of the volatile ones only these are known to be harmless.
const HARMLESS: &str = "^(random|gen_|uuid|clock_timestamp$|timeofday$|current_query$|array_(sample|shuffle)$|pgp_|\
    pg_sleep|pg_.*_size$|pg_is_|pg_current_|pg_last_|pg_stat_get_|pg_partition_|pg_blocking_pids$|pg_lock_status$|\
    pg_stat_statements(_info)?$|pg_xact_status$|pg_sequence_last_value$)";

/// It looks at every word, even in a comment or a text, so that it need not read SQL exactly as the server does.
pub(crate) async fn refuse_side_effects(session: &mut dyn Session, query: &str) -> Result<()> {
    let query = query.to_lowercase();
    if query.contains("u&\"") {
        bail!(NotSupported, "A passed-through query cannot have names with Unicode escapes");
    }
    let words: Vec<_> = query.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_').collect();
    let sql = "SELECT proname FROM pg_catalog.pg_proc \
        WHERE proname = ANY (pg_catalog.string_to_array($1, ' ')::name[]) AND provolatile = 'v' AND proname !~ $2 \
        AND prolang IN (SELECT oid FROM pg_catalog.pg_language WHERE lanname IN ('internal', 'c')) \
        AND NOT 'internal'::regtype = ANY (proargtypes) AND prorettype <> 'trigger'::regtype";
    match records(session, &Query::of_text(sql, &[&words.join(" "), HARMLESS])).await?.first() {
        Some(found) => bail!(
            NotSupported,
            "A passed-through query may only read, and function {} can have side effects",
            found.text(0)
        ),
        None => Ok(()),
    }
}

pub(crate) async fn result_columns(session: &mut dyn Session, columns: &[Column]) -> Result<Vec<ResultColumn>> {
    let seed = |(place, column): (usize, &Column)| {
        let (table, number) = (column.table_oid().unwrap_or(0), column.column_id().unwrap_or(0));
        let dimensions = format!(
            "(SELECT attndims::int FROM pg_catalog.pg_attribute WHERE attrelid = '{table}' AND attnum = {number})"
        );
        let (ty, modifier) = (column.type_().oid(), column.type_modifier());
        format!("(0::oid, {place}, ${}, false, 0::oid, '{ty}'::oid, {modifier}, coalesce({dimensions}, 0))", place + 1)
    };
    let seeds: Vec<_> = columns.iter().enumerate().map(seed).collect();
    let sql = format!("{} ORDER BY place", describe(&format!("VALUES {}", seeds.join(", ")), ""));
    let names: Vec<_> = columns.iter().map(Column::name).collect();
    let descriptions = records(session, &Query::of_text(sql, &names)).await?;
    Ok(descriptions.into_iter().map(|description| ResultColumn { description, testable: true }).collect())
}
