//! Tables that a source derives from its own, by running an operator itself. See [`Table::derive`].

use std::sync::Arc;

use lakegate_types::Result;

use crate::{Properties, Pushdown, Table};

pub type Derivation = lakegate_plan::Derivation<Arc<dyn Table>>;
pub type Operation = lakegate_plan::Operation<Arc<dyn Table>>;

/// Takes Trino's switches for aggregates and top-N, and those for joins if the source `can_join`.
pub fn take_pushdown(properties: &mut Properties, can_join: bool) -> Result<Pushdown> {
    let strategies = [("AUTOMATIC", false), ("EAGER", true)];
    Ok(Pushdown {
        aggregates: properties.take_bool("aggregation-pushdown.enabled")?.unwrap_or(true),
        top_n: properties.take_bool("topn-pushdown.enabled")?.unwrap_or(true),
        joins: can_join && properties.take_bool("join-pushdown.enabled")?.unwrap_or(true),
        eager_joins: can_join && properties.take_choice("join-pushdown.strategy", &strategies)?.unwrap_or(false),
    })
}
