//! Names and types in a routine's statements.

use lakegate_plan::{Column, Comparison, Expr, with_stack};
use lakegate_syntax::ast::{self, Control, ControlBranch, ControlKind, ExprKind, Ident, VariableDeclaration};
use lakegate_types::{Result, Type};

use super::header::Header;
use super::step::{Compound, Step, Target};
use crate::analyzer::Analyzer;
use crate::data_type::expected_type;
use crate::scope::{Field, Resolution, Scope};

const MAX_VARIABLES: usize = 1_000;

pub(super) struct Body {
    pub(super) steps: Vec<Step>,
    /// The variable that `RETURN` assigns.
    pub(super) result: Column,
    pub(super) deterministic: bool,
}

impl<'a> Analyzer<'a> {
    pub(super) fn routine_body(&mut self, header: &Header, statement: &'a Control) -> Result<Body> {
        if let ControlKind::Block { body, .. } = &statement.kind
            && !matches!(body.last(), Some(Control { kind: ControlKind::Return(_), .. }))
        {
            fail!(statement.location, MissingReturn, "Function must end in a RETURN statement")
        }
        let scope = Scope::default().with_fields(header.parameters.iter().cloned().map(Field::named).collect());
        let result = self.ids.column("result", header.result.clone());
        let mut reader = Reader { analyzer: self, result, labels: Vec::new(), variables: 0, deterministic: true };
        let steps = reader.statements(std::slice::from_ref(statement), &scope)?;
        Ok(Body { steps, result: reader.result, deterministic: reader.deterministic })
    }
}

struct Reader<'r, 'a> {
    analyzer: &'r mut Analyzer<'a>,
    result: Column,
    /// The label, if any, of each enclosing loop. A loop's number is its position here.
    labels: Vec<Option<String>>,
    variables: usize,
    deterministic: bool,
}

impl<'a> Reader<'_, 'a> {
    fn statements(&mut self, statements: &'a [Control], scope: &Scope<'a>) -> Result<Vec<Step>> {
        let mut steps = Vec::new();
        for statement in statements {
            steps
                .extend(with_stack(|| self.statement(statement, scope)).map_err(|error| error.at(statement.location))?);
        }
        Ok(steps)
    }

    fn statement(&mut self, statement: &'a Control, scope: &Scope<'a>) -> Result<Vec<Step>> {
        Ok(match &statement.kind {
            ControlKind::Return(value) => {
                let value = self.typed(value, &self.result.ty.clone(), "Value of RETURN", scope)?;
                vec![Step::Set(self.result.clone(), value), Step::Jump(Target::Return)]
            }
            ControlKind::Set { variable: name, value } => {
                let Resolution::Field(Field { column, .. }) = scope.resolve(&[name.normalized()])? else {
                    fail!(name.location, NotFound, "Variable cannot be resolved: {}", name.value)
                };
                let value = self.typed(value, &column.ty, &format!("Value of SET '{}'", name.value), scope)?;
                vec![Step::Set(column.clone(), value)]
            }
            ControlKind::If { branches, otherwise } | ControlKind::Case { operand: None, branches, otherwise } => {
                let role = match statement.kind {
                    ControlKind::If { .. } => "Condition of IF statement",
                    _ => "Condition of WHEN clause",
                };
                let conditions = branches.iter().map(|one| self.typed(&one.condition, &Type::Boolean, role, scope));
                let conditions = conditions.collect::<Result<_>>()?;
                vec![self.branch(conditions, branches, otherwise, scope)?]
            }
            ControlKind::Case { operand: Some(operand), branches, otherwise } => {
                let value = self.expr(operand, scope)?;
                let operand = self.analyzer.ids.column("operand", value.ty.clone());
                let conditions = branches.iter().map(|branch| self.equals(&operand, &branch.condition, scope));
                let conditions = conditions.collect::<Result<_>>()?;
                vec![Step::Set(operand, value), self.branch(conditions, branches, otherwise, scope)?]
            }
            ControlKind::Iterate(label) => vec![Step::Jump(Target::Iterate(self.loop_number(label)?))],
            ControlKind::Leave(label) => vec![Step::Jump(Target::Leave(self.loop_number(label)?))],
            ControlKind::Block { variables, body } => {
                let (mut steps, mut scope) = (Vec::new(), scope.clone());
                for declaration in variables {
                    scope = self.declare(declaration, &scope, &mut steps)?;
                }
                steps.extend(self.statements(body, &scope)?);
                steps
            }
            ControlKind::Loop { label, body } => self.repeat(label.as_ref(), |this, _| this.statements(body, scope))?,
            ControlKind::While { label, condition, body } => self.repeat(label.as_ref(), |this, leave| {
                let condition = this.typed(condition, &Type::Boolean, "Condition of WHILE statement", scope)?;
                let arms = vec![this.statements(body, scope)?, vec![leave]];
                Ok(vec![Step::branch(vec![condition], arms)])
            })?,
            // As in Trino, `ITERATE` skips the test.
            ControlKind::Repeat { label, body, until } => self.repeat(label.as_ref(), |this, leave| {
                let until = this.typed(until, &Type::Boolean, "Condition of REPEAT statement", scope)?;
                let mut steps = this.statements(body, scope)?;
                steps.push(Step::branch(vec![until], vec![vec![leave], Vec::new()]));
                Ok(steps)
            })?,
        })
    }

    fn branch(
        &mut self,
        conditions: Vec<Expr>,
        branches: &'a [ControlBranch],
        otherwise: &'a [Control],
        scope: &Scope<'a>,
    ) -> Result<Step> {
        let bodies = branches.iter().map(|branch| branch.body.as_slice()).chain([otherwise]);
        Ok(Step::branch(conditions, bodies.map(|body| self.statements(body, scope)).collect::<Result<_>>()?))
    }

    fn equals(&mut self, operand: &Column, written: &'a ast::Expr, scope: &Scope<'a>) -> Result<Expr> {
        let candidate = self.expr(written, scope)?;
        if self.analyzer.dialect().common_type(&operand.ty, &candidate.ty).is_none() {
            fail!(
                written.location,
                TypeMismatch,
                "WHEN clause value must evaluate to CASE value type {} (actual: {})",
                operand.ty,
                candidate.ty
            )
        }
        self.analyzer.compare(operand.expr(), Comparison::Equal, candidate)
    }

    /// Gives the scope that has the new variables too. They may not hide others.
    fn declare(
        &mut self,
        declaration: &'a VariableDeclaration,
        scope: &Scope<'a>,
        steps: &mut Vec<Step>,
    ) -> Result<Scope<'a>> {
        let ty = expected_type(&declaration.data_type)?;
        let mut inner = scope.clone();
        for name in &declaration.names {
            let value = match &declaration.default {
                Some(default) => self.typed(default, &ty, "Value of DEFAULT", scope)?,
                None => Expr::null(ty.clone()),
            };
            if let Resolution::Field(_) = inner.resolve(&[name.normalized()])? {
                fail!(name.location, AlreadyExists, "Variable already declared in this scope: {}", name.value)
            }
            self.variables += 1;
            if self.variables > MAX_VARIABLES {
                fail!(name.location, QueryHasTooManyStages, "A function may declare at most {MAX_VARIABLES} variables")
            }
            let variable = self.analyzer.ids.column(name.value.as_str(), ty.clone());
            inner = inner.with_fields(vec![Field::named(variable.clone())]);
            steps.push(Step::Set(variable, value));
        }
        Ok(inner)
    }

    /// `body` is given the step that leaves the loop.
    fn repeat(
        &mut self,
        label: Option<&Ident>,
        body: impl FnOnce(&mut Self, Step) -> Result<Vec<Step>>,
    ) -> Result<Vec<Step>> {
        if let Some(label) = label.filter(|label| self.loop_number(label).is_ok()) {
            fail!(label.location, AlreadyExists, "Label already declared in this scope: {}", label.value)
        }
        let number = self.labels.len() as i64;
        self.labels.push(label.map(Ident::normalized));
        let body = body(self, Step::Jump(Target::Leave(number)))?;
        self.labels.pop();
        Ok(vec![Step::Compound(Compound::Loop { number, body })])
    }

    fn loop_number(&self, label: &Ident) -> Result<i64> {
        let wanted = Some(label.normalized());
        match self.labels.iter().position(|known| *known == wanted) {
            Some(number) => Ok(number as i64),
            None => fail!(label.location, NotFound, "Label not defined: {}", label.value),
        }
    }

    fn typed(&mut self, written: &'a ast::Expr, ty: &Type, role: &str, scope: &Scope<'a>) -> Result<Expr> {
        let value = self.expr(written, scope)?;
        self.analyzer.coerce(value, ty, role, written.location)
    }

    fn expr(&mut self, written: &'a ast::Expr, scope: &Scope<'a>) -> Result<Expr> {
        for part in written.descendants() {
            if !part.subqueries().is_empty() {
                fail!(part.location, NotSupported, "Queries are not allowed in functions")
            }
            if let ExprKind::Parameter(_) = part.kind {
                fail!(part.location, InvalidParameterUsage, "A function's body cannot contain parameters")
            }
        }
        let value = self.analyzer.scalar(written, "A function's body", scope)?;
        self.deterministic &= self.analyzer.is_repeatable(&value);
        Ok(value)
    }
}
