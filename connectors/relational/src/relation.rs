//! Rows at the source, stored or derived, and the statement that reads them.

use std::collections::BTreeSet;
use std::sync::Arc;

use lakegate_connector::{ColumnInfo, Expr, ScanRequest, Support};
use lakegate_types::{Result, Type, bail};

use crate::aggregate::Grouping;
use crate::expression::Translator;
use crate::filter::Condition;
use crate::join::Join;
use crate::sql::{Sql, sql};
use crate::top_n::TopN;
use crate::{Dialect, Mapping, Query};

/// Both protocols count a statement's parameters in 16 bits.
pub(crate) const MAX_PARAMETERS: usize = 65_535;

/// Positions among a relation's columns.
pub(crate) type Positions = BTreeSet<usize>;

pub(crate) struct Relation {
    pub dialect: Arc<dyn Dialect>,
    pub infos: Vec<ColumnInfo>,
    pub columns: Vec<RemoteColumn>,
    pub rows: Rows,
    /// The columns that every statement reads, to fail on a bad value that went into a row.
    pub checked: Positions,
    /// How many stored tables and derivations it is made of.
    pub parts: usize,
}

#[derive(Clone)]
pub(crate) struct RemoteColumn {
    /// As SQL.
    pub name: String,
    /// For error messages.
    pub label: String,
    pub mapping: Arc<Mapping>,
    /// Any value but NULL means that arithmetic overflowed.
    pub signals_overflow: bool,
}

pub(crate) enum Rows {
    /// What follows `FROM`, and what goes before a column's name to qualify it.
    Stored {
        from: String,
        qualifier: String,
    },
    Grouped(Grouping),
    Joined(Join),
}

/// The rows of a relation that pass some filters, all of which the source applies exactly.
pub(crate) struct Filtered {
    pub relation: Arc<Relation>,
    pub filters: Vec<Expr>,
}

impl Filtered {
    /// The columns that may hold a bad value by which a row passed.
    pub(crate) fn checked(&self) -> Positions {
        self.relation.checked_with(&self.filters)
    }
}

pub(crate) fn positions<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> Positions {
    exprs.into_iter().flat_map(Expr::columns).map(|id| id.position()).collect()
}

/// A list for `SELECT`, which must not be empty.
pub(crate) fn select_list(values: impl IntoIterator<Item = Sql>) -> Sql {
    Some(Sql::join(values, ", ")).filter(|list| list.length() > 0).unwrap_or_else(|| Sql::new("1"))
}

/// The name of a derived column. It is never that of a column which it is derived from, unless that one is qualified.
pub(crate) fn derived_name(parts: usize, position: usize) -> String {
    format!("c{parts}_{position}")
}

impl Relation {
    /// The rows of `from`, which SQL knows as `name`. Each column comes with the source's spelling of its name.
    pub(crate) fn stored(
        dialect: Arc<dyn Dialect>,
        from: String,
        name: &str,
        columns: Vec<(ColumnInfo, String, Mapping)>,
    ) -> Self {
        let remote = |(info, spelling, mapping): (ColumnInfo, String, Mapping)| {
            let label = format!("{name}.{}", info.name);
            (
                info,
                RemoteColumn {
                    name: dialect.quote(&spelling),
                    label,
                    mapping: Arc::new(mapping),
                    signals_overflow: false,
                },
            )
        };
        let (infos, columns) = columns.into_iter().map(remote).unzip();
        let rows = Rows::Stored { from, qualifier: format!("{}.", dialect.quote(name)) };
        Self { dialect, infos, columns, rows, checked: Positions::new(), parts: 1 }
    }

    /// For `GROUP BY` and `ORDER BY`, where a bare name may mean a result column.
    pub(crate) fn qualifying_translator(&self) -> Translator<'_> {
        let qualifier = if let Rows::Stored { qualifier, .. } = &self.rows { qualifier.as_str() } else { "" };
        Translator::new(&*self.dialect, &self.columns, qualifier)
    }

    /// The source finds a zero date or a NaN to be less or greater than others. Such a match must fail the query.
    pub(crate) fn checked_with<'a>(&self, tests: impl IntoIterator<Item = &'a Expr>) -> Positions {
        let tested = positions(tests).into_iter().filter(|position| self.columns[*position].mapping.invalid.is_some());
        tested.chain(self.checked.iter().copied()).collect()
    }

    /// A condition for the groups that fail the query, which no filter or limit may hide.
    pub(crate) fn failing_groups(&self) -> Option<Sql> {
        let tests = self.checked.iter().map(|position| sql!(&*self.columns[*position].name, " IS NOT NULL"));
        (matches!(self.rows, Rows::Grouped(_)) && !self.checked.is_empty())
            .then(|| Sql::join(tests, " OR ").parenthesized())
    }

    fn condition(&self, filter: &Expr) -> Option<Condition> {
        let Condition { sql, exact } = Translator::new(&*self.dialect, &self.columns, "").filter(filter)?;
        let sql = match self.failing_groups() {
            Some(failing) => sql!("(", sql, " OR ", failing, ")"),
            None => sql,
        };
        Some(Condition { sql, exact })
    }

    pub(crate) fn support(&self, filter: &Expr) -> Support {
        if let Rows::Grouped(grouping) = &self.rows
            && let Some((_, support)) = grouping.before_grouping(filter)
        {
            return support;
        }
        match self.condition(filter) {
            Some(Condition { exact: true, .. }) => Support::Exact,
            Some(_) => Support::Superset,
            None => Support::None,
        }
    }

    /// `FROM` and `WHERE`, for a statement that reads these columns. A filter that is not exact is sent only while
    /// there is `room` for its parameters.
    pub(crate) fn source(&self, read: &Positions, filters: &[Expr], room: &mut usize) -> Sql {
        let mut filters: Vec<_> = filters.iter().collect();
        let (from, mut sent) = match &self.rows {
            Rows::Stored { from, .. } => (Sql::new(from), Vec::new()),
            Rows::Grouped(grouping) => (grouping.source(&mut filters, room), Vec::new()),
            Rows::Joined(join) => join.source(self.parts, &(read | &positions(filters.iter().copied())), room),
        };
        let mut conditions: Vec<_> = filters.into_iter().filter_map(|filter| self.condition(filter)).collect();
        conditions.sort_by_key(|condition| !condition.exact);
        for Condition { sql, exact } in conditions {
            if exact || sql.parameter_count() <= *room {
                *room = room.saturating_sub(sql.parameter_count());
                sent.push(sql);
            }
        }
        let keyword = if sent.is_empty() { "" } else { " WHERE " };
        sql!(" FROM ", from, keyword, Sql::join(sent, " AND "))
    }

    /// Whether one of its tables has a column of JSON, or of a type that is only read as text.
    fn has_documents(&self) -> bool {
        match &self.rows {
            Rows::Stored { .. } => {
                self.columns.iter().any(|column| column.mapping.ty == Type::Json || column.mapping.nullness.is_none())
            }
            Rows::Grouped(grouping) => grouping.input.relation.has_documents(),
            Rows::Joined(join) => join.left.relation.has_documents() || join.right.relation.has_documents(),
        }
    }

    pub(crate) fn query(&self, request: &ScanRequest, top: Option<&TopN>) -> Result<Query> {
        let filters = top.map_or(&request.filters, |top| &top.filters);
        let tested = filters.iter().chain(top.iter().flat_map(|top| &top.keys));
        let checked =
            self.checked_with(tested.clone()).into_iter().filter(|position| !request.columns.contains(position));
        let (signals, checked): (Vec<_>, Vec<_>) =
            checked.partition(|position| self.columns[*position].signals_overflow);
        let selected = [&*request.columns, &signals, &checked].concat();
        let columns = selected.iter().map(|position| &self.columns[*position]);

        let list = select_list(columns.clone().map(|column| Sql::new(&column.name).within(&column.mapping.select)));
        let read = positions(tested).into_iter().chain(selected.iter().copied()).collect();
        let order = top.map(|top| sql!(" ORDER BY ", &top.order)).unwrap_or_default();
        let limit = top.map_or(request.limit, |top| Some(top.count)).and_then(|limit| i64::try_from(limit).ok());
        let limit = limit.map(|limit| format!(" LIMIT {limit}")).unwrap_or_default();
        let may_sort = top.is_some() || !matches!(self.rows, Rows::Stored { .. });
        let hint = if may_sort && self.has_documents() { self.dialect.syntax().wide_sort_hint } else { "" };
        let statement =
            |mut room| sql!("SELECT ", hint, &list, self.source(&read, filters, &mut room), &order, &*limit);

        let mut sql = statement(MAX_PARAMETERS);
        if sql.parameter_count() > MAX_PARAMETERS {
            sql = statement(0);
        }
        if sql.parameter_count() > MAX_PARAMETERS {
            bail!(NotSupported, "The filters on a remote table hold more than {MAX_PARAMETERS} values");
        }
        let (sql, parameters) = sql.finish(&*self.dialect);
        let columns = columns.map(|column| (column.label.clone(), column.mapping.ty.clone()));
        Ok(Query { sql, parameters, columns: Some(columns.collect()), checked: checked.len(), signals: signals.len() })
    }
}
