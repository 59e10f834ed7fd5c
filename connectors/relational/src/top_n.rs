//! `ORDER BY` with `LIMIT`, in Trino's order of NULLs, NaNs and text.

use lakegate_connector::{Expr, SortKey};

use crate::relation::{Filtered, Relation};
use crate::sql::{Sql, sql};

pub(crate) struct TopN {
    pub filters: Vec<Expr>,
    pub keys: Vec<Expr>,
    pub order: Sql,
    pub count: u64,
}

impl TopN {
    pub(crate) fn new(Filtered { relation, filters }: Filtered, keys: Vec<SortKey>, count: u64) -> Option<Self> {
        i64::try_from(count).ok()?;
        let failing_first = relation.failing_groups().map(|failing| Some(failing.text(" DESC")));
        let order = failing_first.into_iter().chain(keys.iter().map(|key| ordering(&relation, key)));
        let order = Sql::join(order.collect::<Option<Vec<_>>>()?, ", ");
        Some(Self { filters, keys: keys.into_iter().map(|key| key.expr).collect(), order, count })
    }
}

fn ordering(relation: &Relation, key: &SortKey) -> Option<Sql> {
    let term = relation.qualifying_translator().total(|translator| translator.term(&key.expr))?;
    let (mut value, mut descending) = (term.rank().filter(|_| term.mapping.sortable)?, key.descending);
    // NaN is the greatest float to the source, and to Trino too unless NULLs come first.
    if term.has_float_nan() && key.nulls_first {
        (value, descending) = (sql!("(- ", value, ")"), !descending);
    }
    let sorted = sql!(&value, if descending { " DESC" } else { "" });

    // Saying where NULLs go keeps the source from reading an index in order.
    let syntax = relation.dialect.syntax();
    let is_required = key.expr.as_column().is_some_and(|id| !relation.infos[id.position()].nullable);
    Some(match key.nulls_first {
        _ if is_required || key.nulls_first == (descending == syntax.null_is_greatest) => sorted,
        first if syntax.null_is_greatest => sorted.text(if first { " NULLS FIRST" } else { " NULLS LAST" }),
        first => sql!(value, if first { " IS NOT NULL, " } else { " IS NULL, " }, sorted),
    })
}
