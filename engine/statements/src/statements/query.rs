//! Queries and `EXPLAIN`.

use lakegate_analyzer::{Analysis, Parameters};
use lakegate_plan::{ColumnIds, Plan};
use lakegate_syntax::ast::{
    DefinitionKind, ExplainFormat, ExplainOption, ExplainType, RootQuery, Statement, TableContents,
};
use lakegate_types::{Result, Type, Value, bail};

use super::Run;
use crate::{Response, ResultColumn};

impl Run<'_> {
    pub(super) fn analyze(&self, query: &RootQuery, parameters: Parameters<'_>) -> Result<Analysis> {
        lakegate_analyzer::analyze(query, &self.context(parameters))
    }

    pub(super) fn optimize(&self, plan: Plan, ids: &mut ColumnIds) -> Result<Plan> {
        self.tables.properties.replace(self.values.clone());
        lakegate_optimizer::optimize(plan, ids, &self.tables, &self.functions, self.values.optimizer_options())
    }

    fn plan(&self, query: &RootQuery) -> Result<(Plan, Vec<ResultColumn>)> {
        let Analysis { plan, outputs, mut ids, .. } = self.analyze(query, Parameters::Bound(self.arguments))?;
        let plan = self.optimize(plan, &mut ids)?;
        Ok((plan, outputs.into_iter().map(|output| ResultColumn { name: output.name, ty: output.ty }).collect()))
    }

    pub(super) fn execute_query(&self, query: &RootQuery) -> Result<Response> {
        let (plan, columns) = self.plan(query)?;
        let environment = &self.directory().environment;
        let batches = self.engine.executor.execute(&plan, &self.tables.sources(), environment, &self.query.progress)?;
        Ok(Response { update_type: None, columns, batches })
    }

    pub(super) fn explain(&self, options: &[ExplainOption], statement: &Statement) -> Result<Response> {
        let validates = only_validates(options)?;
        let text = match statement {
            Statement::Query(query) if validates => {
                self.analyze(query, Parameters::Bound(self.arguments)).map(|_| None)
            }
            Statement::Query(query) => {
                let (plan, _) = self.plan(query)?;
                Ok(Some(self.engine.executor.explain(&plan, &self.tables.sources())))
            }
            // These change nothing, so running them is the way to check them.
            Statement::Show(_) | Statement::Unsupported { .. } => self.statement(statement).map(|_| None),
            Statement::Define(definition) => match &definition.kind {
                DefinitionKind::CreateView(view) if validates => self.checked_view(view).map(|_| None),
                DefinitionKind::CreateView(view) => Ok(Some(format!("CREATE VIEW {}", view.name))),
                DefinitionKind::CreateSchema { name, .. } => Ok(Some(format!("CREATE SCHEMA {name}"))),
                DefinitionKind::DropSchema { name, .. } => Ok(Some(format!("DROP SCHEMA {name}"))),
                _ => Ok(None),
            },
            Statement::CreateTable(create) if matches!(create.contents, TableContents::Elements(_)) => {
                Ok(Some(format!("CREATE TABLE {}", create.name)))
            }
            _ => {
                let writing = self.analyze_write(statement, Parameters::Bound(self.arguments))?;
                writing.filter(|_| !validates).map(|writing| self.explain_write(writing)).transpose()
            }
        }?;
        if validates {
            return Response::rows([(explain_column(options), Type::Boolean)], &[vec![Value::Boolean(true)]]);
        }
        Response::single_text(explain_column(options), &text.unwrap_or_else(|| statement.to_string()))
    }
}

pub(super) fn explain_column(options: &[ExplainOption]) -> &'static str {
    if options.contains(&ExplainOption::Type(ExplainType::Validate)) { "Valid" } else { "Query Plan" }
}

/// Checks the options, and says whether they ask for `TYPE VALIDATE`.
pub(super) fn only_validates(options: &[ExplainOption]) -> Result<bool> {
    let (mut format, mut kind) = (None, None);
    for option in options {
        match *option {
            ExplainOption::Format(given) if format.replace(given).is_none() => {}
            ExplainOption::Type(given) if kind.replace(given).is_none() => {}
            _ => bail!(SyntaxError, "EXPLAIN takes TYPE and FORMAT only once each"),
        }
    }
    match (kind, format) {
        (Some(ExplainType::Validate), _) => Ok(true),
        (Some(ExplainType::Io), _) => bail!(NotSupported, "EXPLAIN (TYPE IO) is not supported"),
        (_, None | Some(ExplainFormat::Text)) => Ok(false),
        (_, Some(format)) => bail!(NotSupported, "EXPLAIN (FORMAT {format}) is not supported"),
    }
}
