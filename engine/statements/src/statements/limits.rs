//! Time limits.

use std::sync::Arc;
use std::time::Duration;

use lakegate_types::error;
use tokio::runtime::Handle;
use tokio::time::sleep;

use crate::properties::{MAX_EXECUTION_TIME, MAX_PLANNING_TIME, MAX_RUN_TIME, Values};
use crate::{Query, State};

/// Fails the query when it passes one of its limits. The timers run on `io`, where no query can delay them.
pub(super) fn watch(io: &Handle, query: &Arc<Query>, values: &Values) {
    let (query, started) = (query.clone(), query.status().started.unwrap_or_default());
    let limit = |name, what: &'static str, from: Duration| {
        (from.saturating_add(values.duration(name)), what, values.text(name).to_owned())
    };
    let planning = limit(MAX_PLANNING_TIME, "planning time", started);
    let overall = limit(MAX_RUN_TIME, "time", Duration::ZERO).min(limit(MAX_EXECUTION_TIME, "execution time", started));
    io.spawn(async move {
        let passed = async {
            if planning < overall {
                sleep(planning.0.saturating_sub(query.age())).await;
                if query.status().state == State::Planning {
                    return planning;
                }
            }
            sleep(overall.0.saturating_sub(query.age())).await;
            overall
        };
        tokio::select! {
            () = query.ended() => {}
            (_, what, limit) = passed => {
                query.end(Err(error!(ExceededTimeLimit, "Query exceeded the maximum {what} limit of {limit}")));
            }
        }
    });
}
