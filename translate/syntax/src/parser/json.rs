//! What the parentheses of the SQL/JSON functions and of JSON_TABLE hold.

use lakegate_types::Result;

use super::Parser;
use crate::ast::{
    Expr, ExprKind, Ident, JsonArray, JsonExists, JsonExistsBehavior, JsonInput, JsonObject, JsonParentChild,
    JsonPathInvocation, JsonPlan, JsonPlanKind, JsonQuery, JsonQueryOptions, JsonReturning, JsonSiblings, JsonTable,
    JsonTableColumn, JsonTableColumnKind, JsonTablePlan, JsonValue, JsonValueBehavior, JsonValueOptions, JsonWrapper,
};

impl Parser<'_> {
    fn json_input(&mut self) -> Result<JsonInput> {
        Ok(JsonInput { expr: self.expression()?, format: self.eat_keyword() })
    }

    fn json_path_invocation(&mut self) -> Result<JsonPathInvocation> {
        let input = self.json_input()?;
        self.expect(",")?;
        Ok(JsonPathInvocation {
            input,
            path_location: self.location(),
            path: self.string()?,
            path_name: self.after("AS", Self::identifier)?,
            passing: self.list_after("PASSING", Self::json_argument)?,
        })
    }

    fn json_argument(&mut self) -> Result<(JsonInput, Ident)> {
        let value = self.json_input()?;
        self.expect("AS")?;
        Ok((value, self.identifier()?))
    }

    fn json_returning(&mut self) -> Result<Option<JsonReturning>> {
        self.after("RETURNING", |parser| {
            Ok(JsonReturning { data_type: parser.data_type()?, format: parser.eat_keyword() })
        })
    }

    pub(super) fn json_exists(&mut self) -> Result<ExprKind> {
        let (invocation, on_error) = (self.json_path_invocation()?, self.eat_keyword());
        if on_error.is_some() {
            self.expect("ON ERROR")?;
        }
        let on_error = on_error.unwrap_or(JsonExistsBehavior::False);
        Ok(ExprKind::JsonExists(Box::new(JsonExists { invocation, on_error })))
    }

    pub(super) fn json_value(&mut self) -> Result<ExprKind> {
        let (invocation, returning) = (self.json_path_invocation()?, self.after("RETURNING", Self::data_type)?);
        Ok(ExprKind::JsonValue(Box::new(JsonValue { invocation, returning, options: self.json_value_options()? })))
    }

    fn json_value_options(&mut self) -> Result<JsonValueOptions> {
        let (on_empty, on_error) = self.json_behaviors(|parser| {
            if parser.eat("NULL") {
                Ok(Some(JsonValueBehavior::Null))
            } else if parser.eat("ERROR") {
                Ok(Some(JsonValueBehavior::Error))
            } else {
                Ok(parser.after("DEFAULT", Self::boxed_expression)?.map(JsonValueBehavior::Default))
            }
        })?;
        Ok(JsonValueOptions { on_empty, on_error })
    }

    /// `behavior ON EMPTY` and then `behavior ON ERROR`, each optional.
    fn json_behaviors<B>(&mut self, behavior: fn(&mut Self) -> Result<Option<B>>) -> Result<(Option<B>, Option<B>)> {
        let first = behavior(self)?;
        let (on_empty, on_error) =
            if first.is_some() && self.eat("ON EMPTY") { (first, behavior(self)?) } else { (None, first) };
        if on_error.is_some() {
            self.expect("ON ERROR")?;
        }
        Ok((on_empty, on_error))
    }

    pub(super) fn json_query(&mut self) -> Result<ExprKind> {
        let (invocation, returning) = (self.json_path_invocation()?, self.json_returning()?);
        Ok(ExprKind::JsonQuery(Box::new(JsonQuery { invocation, returning, options: self.json_query_options()? })))
    }

    fn json_query_options(&mut self) -> Result<JsonQueryOptions> {
        let wrapper = self.eat_keyword().or_else(|| self.eat("WITH").then_some(JsonWrapper::Unconditional));
        if wrapper.is_some() {
            self.eat("ARRAY");
            self.expect("WRAPPER")?;
        }
        let quotes = self.eat_keyword();
        if quotes.is_some() {
            self.eat("ON SCALAR STRING");
        }
        let (on_empty, on_error) = self.json_behaviors(|parser| Ok(parser.eat_keyword()))?;
        Ok(JsonQueryOptions { wrapper: wrapper.unwrap_or(JsonWrapper::Without), quotes, on_empty, on_error })
    }

    /// Whether a constructor has members, the first of which may be a column named `returning`.
    fn has_json_members(&self) -> bool {
        let returns = self.is(0, "RETURNING")
            && self.is_identifier(1)
            && !self.is_any(1, &["VALUE", "FORMAT", "ABSENT", "RETURNING"]);
        !returns && !self.is(0, ")")
    }

    fn null_on_null(&mut self, default: bool) -> bool {
        self.eat("NULL ON NULL") || (!self.eat("ABSENT ON NULL") && default)
    }

    pub(super) fn json_object(&mut self) -> Result<ExprKind> {
        let mut object = JsonObject { members: Vec::new(), null_on_null: true, unique_keys: false, returning: None };
        if self.has_json_members() {
            object.members = self.list(Self::json_member)?;
            object.null_on_null = self.null_on_null(true);
            object.unique_keys = self.eat("WITH UNIQUE");
            if object.unique_keys || self.eat("WITHOUT UNIQUE") {
                self.eat("KEYS");
            }
        }
        object.returning = self.json_returning()?;
        Ok(ExprKind::JsonObject(Box::new(object)))
    }

    fn json_member(&mut self) -> Result<(Expr, JsonInput)> {
        // In `key VALUE 1`, `key` is a column; in `KEY value VALUE 1`, `value` is.
        let column_named_key = self.is(1, "VALUE") && self.starts_expression(2) && !self.is_phrase(2, "VALUE");
        let value_named_value = self.is_phrase(1, "VALUE VALUE") && !self.starts_expression(3);
        let has_key = self.starts_expression(1) && !column_named_key && !value_named_value && self.eat("KEY");
        let key = self.expression()?;
        if has_key || !self.eat(":") {
            self.expect("VALUE")?;
        }
        Ok((key, self.json_input()?))
    }

    pub(super) fn json_array(&mut self) -> Result<ExprKind> {
        let elements = if self.has_json_members() { self.list(Self::json_input)? } else { Vec::new() };
        let null_on_null = !elements.is_empty() && self.null_on_null(false);
        Ok(ExprKind::JsonArray(Box::new(JsonArray { elements, null_on_null, returning: self.json_returning()? })))
    }

    pub(super) fn json_table(&mut self) -> Result<Box<JsonTable>> {
        Ok(Box::new(JsonTable {
            invocation: self.json_path_invocation()?,
            columns: self.json_table_columns()?,
            plan: self.after("PLAN", Self::json_table_plan)?,
            error_on_error: !self.eat("EMPTY ON ERROR") && self.eat("ERROR ON ERROR"),
        }))
    }

    fn json_table_columns(&mut self) -> Result<Vec<JsonTableColumn>> {
        self.expect("COLUMNS")?;
        self.parenthesized_list(|parser| {
            let location = parser.location();
            Ok(JsonTableColumn::new(parser.nested(Self::json_table_column)?, location))
        })
    }

    fn json_table_column(&mut self) -> Result<JsonTableColumnKind> {
        let path = 1 + usize::from(self.is(1, "PATH"));
        if self.is(0, "NESTED") && self.is_string(path) {
            self.position += path;
            let (path, path_name) = (self.string()?, self.after("AS", Self::identifier)?);
            return Ok(JsonTableColumnKind::Nested { path, path_name, columns: self.json_table_columns()? });
        }
        let name = self.identifier()?;
        if self.eat("FOR ORDINALITY") {
            return Ok(JsonTableColumnKind::Ordinality(name));
        }
        let (data_type, format, path) = (self.data_type()?, self.eat_keyword(), self.after("PATH", Self::string)?);
        Ok(match format {
            Some(format) => {
                JsonTableColumnKind::Query { name, data_type, format, path, options: self.json_query_options()? }
            }
            None => JsonTableColumnKind::Value { name, data_type, path, options: self.json_value_options()? },
        })
    }

    fn json_table_plan(&mut self) -> Result<JsonTablePlan> {
        if !self.eat("DEFAULT") {
            return self.parenthesized(Self::json_plan).map(JsonTablePlan::Specific);
        }
        self.parenthesized(|parser| {
            let (parent_child, siblings) = if let Some(parent_child) = parser.eat_keyword() {
                (parent_child, parser.after(",", Self::keyword)?.unwrap_or(JsonSiblings::Union))
            } else {
                let siblings = parser.keyword()?;
                (parser.after(",", Self::keyword)?.unwrap_or(JsonParentChild::Outer), siblings)
            };
            Ok(JsonTablePlan::Default { parent_child, siblings })
        })
    }

    fn json_plan(&mut self) -> Result<JsonPlan> {
        let location = self.location();
        let kind = if self.is_identifier(0) && self.is_keyword::<JsonParentChild>(1) {
            let (parent, join) = (self.identifier()?, self.keyword()?);
            JsonPlanKind::ParentChild { parent, join, child: Box::new(self.primary_json_plan()?) }
        } else {
            let is_path = self.is_identifier(0);
            let first = self.primary_json_plan()?;
            let Some(join) = self.eat_keyword::<JsonSiblings>() else {
                return if is_path { Ok(first) } else { Err(self.mismatch()) };
            };
            let mut plans = vec![first, self.primary_json_plan()?];
            while self.eat(join.as_str()) {
                plans.push(self.primary_json_plan()?);
            }
            JsonPlanKind::Siblings { join, plans }
        };
        Ok(JsonPlan::new(kind, location))
    }

    fn primary_json_plan(&mut self) -> Result<JsonPlan> {
        let location = self.location();
        if self.is(0, "(") {
            return self.parenthesized(|parser| parser.nested(Self::json_plan));
        }
        Ok(JsonPlan::new(JsonPlanKind::Path(self.identifier()?), location))
    }
}
