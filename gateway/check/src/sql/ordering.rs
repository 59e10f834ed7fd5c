//! How much a query says about the order of its rows, and about which of them it returns.

use itertools::Itertools;
use lakegate_syntax::ast::{
    AliasedExpr, Expr, ExprKind, Limit, Literal, Query, QueryBodyKind, RootQuery, Select, SelectItem, Statement,
};
use lakegate_syntax::{parse_expression, parse_statement};

use super::tokens::replace;
use crate::answer::Column;

/// How far past a limit the candidates go.
const MARGIN: u64 = 100_000;

/// The outermost query of a statement.
pub(crate) struct Ordering {
    root: RootQuery,
}

/// The rows among which a query may choose, in its order.
pub(crate) struct Candidates {
    /// The query that gives them, unless the statement's own result is all of them.
    pub(crate) sql: Option<String>,
    /// The columns that hold the sort keys. Those that the statement does not return follow its own.
    pub(crate) keys: Vec<usize>,
    pub(crate) width: usize,
    /// How many of them the statement skips.
    pub(crate) offset: u64,
    /// The most that `sql` returns.
    pub(crate) limit: u64,
}

impl Ordering {
    pub(crate) fn of(statement: &Statement) -> Option<Self> {
        let Statement::Query(root) = statement else { return None };
        let mut root = RootQuery::clone(root);
        while let QueryBodyKind::Nested(inner) = &root.query.body.kind
            && root.query.order_by.is_empty()
            && !is_limited(&root.query)
            && (root.query.with.is_none() || inner.with.is_none())
        {
            let inner = Query::clone(inner);
            root.query = Query { with: root.query.with.take().or(inner.with), ..inner };
        }
        Some(Self { root })
    }

    pub(crate) fn is_ordered(&self) -> bool {
        !self.root.query.order_by.is_empty()
    }

    pub(crate) fn is_limited(&self) -> bool {
        is_limited(&self.root.query)
    }

    pub(super) fn root(&self) -> &RootQuery {
        &self.root
    }

    /// `columns` and `count` are those of the statement's result.
    pub(crate) fn candidates(&self, columns: &[Column], count: u64) -> Option<Candidates> {
        let mut root = self.root.clone();
        let mut select = match &root.query.body.kind {
            QueryBodyKind::Select(select) => select.clone(),
            _ => select_from(&root.query.body.to_string())?,
        };
        let (mut keys, mut hidden) = (Vec::new(), Vec::new());
        for item in &root.query.order_by {
            keys.push(returned_as(&item.expr, &select, columns).unwrap_or(columns.len() + hidden.len()));
            if keys.last() >= Some(&columns.len()) {
                hidden.push(SelectItem::Expr(AliasedExpr { expr: without_aliases(&item.expr, &select)?, alias: None }));
            }
        }
        let width = columns.len() + hidden.len();
        if hidden.is_empty() && !self.is_limited() {
            return Some(Candidates { sql: None, keys, width, offset: 0, limit: u64::MAX });
        }
        // By position, since an added column may repeat the name of one that is there.
        for (item, key) in root.query.order_by.iter_mut().zip(&keys) {
            item.expr = parse_expression(&(key + 1).to_string()).ok()?;
        }
        select.items.append(&mut hidden);
        root.query.body.kind = QueryBodyKind::Select(select);
        root.query.limit = None;
        let offset = root.query.offset.take().map_or(Some(0), |offset| integer(&offset))?;
        let limit = offset.saturating_add(count).saturating_add(MARGIN);
        Some(Candidates { sql: Some(format!("{root} LIMIT {limit}")), keys, width, offset, limit })
    }
}

fn is_limited(query: &Query) -> bool {
    query.offset.is_some() || query.limit.as_deref().is_some_and(|limit| *limit != Limit::All)
}

fn select_from(body: &str) -> Option<Box<Select>> {
    let Statement::Query(root) = parse_statement(&format!("SELECT * FROM ({body})")).ok()? else { return None };
    let QueryBodyKind::Select(select) = root.query.body.kind else { return None };
    Some(select)
}

fn integer(expr: &Expr) -> Option<u64> {
    let ExprKind::Literal(Literal::Integer { value, .. }) = expr.kind else { return None };
    u64::try_from(value).ok()
}

fn expressions(select: &Select) -> impl Iterator<Item = &AliasedExpr> {
    select.items.iter().filter_map(|item| if let SelectItem::Expr(item) = item { Some(item) } else { None })
}

/// The column of the result that holds a sort key.
fn returned_as(key: &Expr, select: &Select, columns: &[Column]) -> Option<usize> {
    if let Some(ordinal) = integer(key) {
        return usize::try_from(ordinal).ok()?.checked_sub(1);
    }
    if let ExprKind::Identifier(name) = &key.kind
        && let Some(named) = columns.iter().position(|column| column.name.to_lowercase() == name.normalized())
    {
        return Some(named);
    }
    let key = without_aliases(key, select)?;
    let items: Vec<_> = expressions(select).collect();
    items.iter().position(|item| item.expr == key).filter(|_| items.len() == select.items.len())
}

/// A sort key as the select list would have to write it, where that list's own names mean nothing.
fn without_aliases(key: &Expr, select: &Select) -> Option<Expr> {
    let name = |expr: &Expr| if let ExprKind::Identifier(name) = &expr.kind { Some(name.normalized()) } else { None };
    // The arguments of an aggregate name the input's columns: `sum(x) AS x … ORDER BY sum(x)`.
    if matches!(key.kind, ExprKind::Function(_))
        && select.group_by.is_some()
        && expressions(select).any(|item| item.expr == *key)
    {
        return Some(key.clone());
    }
    let used = key.descendants().filter_map(name).collect_vec();
    let text = replace(&key.to_string(), |before, token, after| {
        let name = Some(token.name()).filter(|name| before != "." && after != "(" && used.contains(name))?;
        let item = expressions(select).find(|item| item.alias.as_ref().is_some_and(|alias| alias.normalized() == name));
        Some(format!("({})", item?.expr))
    });
    parse_expression(&text).ok()
}
