//! The state of one statement's analysis.

use std::collections::HashMap;

use lakegate_plan::{ColumnId, ColumnIds};
use lakegate_syntax::ast;
use lakegate_types::Dialect;

use crate::Context;
use crate::expr::Calls;
use crate::parameters::UnboundParameters;
use crate::query::Expansion;

pub(crate) struct Analyzer<'a> {
    pub(crate) context: &'a Context<'a>,
    pub(crate) ids: ColumnIds,
    /// The aggregate and window calls of the innermost `SELECT`.
    pub(crate) calls: Calls<'a>,
    pub(crate) unbound: UnboundParameters,
    pub(crate) expansion: Expansion,
    /// The latest mention of each column, for errors that are found in typed expressions.
    pub(crate) mentions: HashMap<ColumnId, &'a ast::Expr>,
    /// How many expressions have been analysed.
    pub(crate) expressions: usize,
    /// How many queries enclose the current one.
    pub(crate) depth: usize,
}

impl<'a> Analyzer<'a> {
    pub(crate) fn new(context: &'a Context<'a>) -> Self {
        Self {
            context,
            ids: ColumnIds::default(),
            calls: Calls::default(),
            unbound: UnboundParameters::default(),
            expansion: Expansion::default(),
            mentions: HashMap::new(),
            expressions: 0,
            depth: 0,
        }
    }

    /// How many columns and expressions have been made.
    pub(crate) fn size(&self) -> usize {
        self.ids.issued() + self.expressions
    }

    pub(crate) fn dialect(&self) -> Dialect {
        self.context.environment.dialect
    }
}
