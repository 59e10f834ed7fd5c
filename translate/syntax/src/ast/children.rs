//! Walking an expression.

use super::{
    Expr, ExprKind, FrameBound, JsonPathInvocation, JsonValueBehavior, Predicate, Query, Window, WindowSpecification,
};

impl Expr {
    /// The direct subexpressions in the order of the text, with those of FILTER, ORDER BY and OVER clauses.
    /// Subqueries are not entered: see [`Expr::subqueries`].
    pub fn children(&self) -> Vec<&Expr> {
        let mut out: Vec<&Expr> = Vec::new();
        match &self.kind {
            ExprKind::Literal(_)
            | ExprKind::Parameter(_)
            | ExprKind::Identifier(_)
            | ExprKind::Current { .. }
            | ExprKind::Exists(_)
            | ExprKind::Unique(_)
            | ExprKind::Subquery(_) => {}
            ExprKind::Dereference { base: only, .. }
            | ExprKind::WildcardSubscript(only)
            | ExprKind::Unary { operand: only, .. }
            | ExprKind::Not(only)
            | ExprKind::Try(only)
            | ExprKind::Cast { value: only, .. }
            | ExprKind::Lambda { body: only, .. }
            | ExprKind::AtLocal(only)
            | ExprKind::Extract { value: only, .. } => out.push(only),
            ExprKind::Subscript { base: first, index: second }
            | ExprKind::Binary { left: first, right: second, .. }
            | ExprKind::NullIf(first, second)
            | ExprKind::AtTimeZone { value: first, zone: second }
            | ExprKind::Position { substring: first, string: second } => out.extend([&**first, second]),
            ExprKind::And(all)
            | ExprKind::Or(all)
            | ExprKind::Coalesce(all)
            | ExprKind::Format(all)
            | ExprKind::Array(all)
            | ExprKind::Grouping(all) => out.extend(all),
            ExprKind::Predicate { value, predicate } => {
                out.push(value);
                out.extend(predicate.operands());
            }
            ExprKind::SimpleCase { operand, branches, otherwise } => {
                out.push(operand);
                for branch in branches {
                    out.extend(branch.condition.operands());
                    out.push(&branch.result);
                }
                out.extend(otherwise.as_deref());
            }
            ExprKind::SearchedCase { branches, otherwise } => {
                out.extend(branches.iter().flat_map(|branch| [&branch.condition, &branch.result]));
                out.extend(otherwise.as_deref());
            }
            ExprKind::If { condition, then, otherwise } => {
                out.extend([&**condition, then]);
                out.extend(otherwise.as_deref());
            }
            ExprKind::Row(fields) => out.extend(fields.iter().map(|field| &field.expr)),
            ExprKind::Function(call) => {
                out.extend(call.arguments.iter().map(|argument| &argument.value));
                out.extend(call.order_by.iter().map(|item| &item.expr));
                out.extend(&call.filter);
                out.extend(call.window.iter().flat_map(Window::expressions));
            }
            ExprKind::MethodCall { receiver, arguments, .. } => {
                out.push(receiver);
                out.extend(arguments.iter().map(|argument| &argument.value));
            }
            ExprKind::StaticMethodCall { arguments, .. } => {
                out.extend(arguments.iter().map(|argument| &argument.value));
            }
            ExprKind::Listagg(call) => {
                out.push(&call.value);
                out.extend(call.order_by.iter().map(|item| &item.expr));
                out.extend(&call.filter);
                out.extend(call.window.iter().flat_map(Window::expressions));
            }
            ExprKind::WindowMeasure { window, .. } => out.extend(window.expressions()),
            ExprKind::Trim { characters, source, .. } => {
                out.extend(characters.as_deref());
                out.push(source);
            }
            ExprKind::JsonExists(call) => out.extend(call.invocation.expressions()),
            ExprKind::JsonQuery(call) => out.extend(call.invocation.expressions()),
            ExprKind::JsonValue(call) => {
                out.extend(call.invocation.expressions());
                for behavior in [&call.options.on_empty, &call.options.on_error] {
                    if let Some(JsonValueBehavior::Default(value)) = behavior {
                        out.push(value);
                    }
                }
            }
            ExprKind::JsonObject(call) => out.extend(call.members.iter().flat_map(|(key, value)| [key, &value.expr])),
            ExprKind::JsonArray(call) => out.extend(call.elements.iter().map(|element| &element.expr)),
        }
        out
    }

    /// The queries that this node holds directly.
    pub fn subqueries(&self) -> Vec<&Query> {
        match &self.kind {
            ExprKind::Exists(query) | ExprKind::Unique(query) | ExprKind::Subquery(query) => vec![query],
            ExprKind::Predicate { predicate, .. } => predicate.subquery().into_iter().collect(),
            ExprKind::SimpleCase { branches, .. } => {
                branches.iter().filter_map(|branch| branch.condition.subquery()).collect()
            }
            _ => Vec::new(),
        }
    }

    /// This expression and all below it, parents first and in the order of the text. Subqueries are not entered.
    pub fn descendants(&self) -> impl Iterator<Item = &Expr> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let next = pending.pop()?;
            pending.extend(next.children().into_iter().rev());
            Some(next)
        })
    }
}

impl Predicate {
    /// The expressions that the value is tested against.
    pub fn operands(&self) -> Vec<&Expr> {
        match self {
            Self::Comparison { right, .. } | Self::DistinctFrom { right, .. } | Self::Overlaps(right) => vec![right],
            Self::Between { low, high, .. } => vec![low, high],
            Self::InList { list, .. } => list.iter().collect(),
            Self::Like { pattern, escape, .. } => std::iter::once(pattern).chain(escape).collect(),
            Self::Quantified { .. } | Self::InSubquery { .. } | Self::Is { .. } | Self::Match { .. } => Vec::new(),
        }
    }

    /// The query that the value is tested against.
    pub fn subquery(&self) -> Option<&Query> {
        match self {
            Self::Quantified { query, .. } | Self::InSubquery { query, .. } | Self::Match { query, .. } => Some(query),
            _ => None,
        }
    }
}

impl Window {
    /// The expressions written in this OVER clause.
    pub fn expressions(&self) -> Vec<&Expr> {
        match self {
            Self::Named(_) => Vec::new(),
            Self::Specification(specification) => specification.expressions(),
        }
    }
}

impl WindowSpecification {
    /// The partition keys, sort keys, measures, frame offsets and pattern definitions.
    pub fn expressions(&self) -> Vec<&Expr> {
        let mut out: Vec<&Expr> = self.partition_by.iter().chain(self.order_by.iter().map(|item| &item.expr)).collect();
        if let Some(frame) = &self.frame {
            let recognition = frame.recognition.iter();
            out.extend(recognition.clone().flat_map(|clauses| &clauses.measures).map(|measure| &measure.expr));
            for bound in std::iter::once(&frame.start).chain(&frame.end) {
                if let FrameBound::Preceding(offset) | FrameBound::Following(offset) = bound {
                    out.push(offset);
                }
            }
            out.extend(recognition.flat_map(|clauses| &clauses.definitions).map(|definition| &definition.expr));
        }
        out
    }
}

impl JsonPathInvocation {
    /// The input and the PASSING values.
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        std::iter::once(&self.input.expr).chain(self.passing.iter().map(|(value, _)| &value.expr))
    }
}
