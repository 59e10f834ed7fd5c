//! Statements that define schemas, tables and views.

use lakegate_types::{Location, Result, error};

use super::Parser;
use crate::ast::{
    ColumnChange, ColumnDefinition, ColumnPosition, CreateTable, CreateView, Definition, DefinitionKind, Expr,
    ExprKind, Keywords, Owned, Principal, Property, QualifiedName, RelationClass, RootQuery, Statement, TableContents,
    TableElement, TableExecute,
};

impl Parser<'_> {
    /// Consumes nothing if another kind of statement starts here.
    pub(super) fn eat_definition(&mut self) -> Result<Option<Statement>> {
        let (location, replace) = (self.location(), self.is_phrase(0, "CREATE OR"));
        let kind = if self.eat("CREATE TABLE") || self.eat("CREATE OR REPLACE TABLE") {
            return Ok(Some(Statement::CreateTable(Box::new(self.create_table(replace, location)?))));
        } else if self.eat("CREATE VIEW") || self.eat("CREATE OR REPLACE VIEW") {
            DefinitionKind::CreateView(self.create_view(replace)?)
        } else if self.eat("CREATE SCHEMA") {
            DefinitionKind::CreateSchema {
                if_not_exists: self.eat("IF NOT EXISTS"),
                name: self.qualified_name()?,
                owner: self.after("AUTHORIZATION", Self::principal)?,
                properties: self.with_properties()?,
            }
        } else if self.eat("DROP SCHEMA") {
            let (if_exists, name) = (self.eat("IF EXISTS"), self.qualified_name()?);
            DefinitionKind::DropSchema { if_exists, name, cascade: !self.eat("RESTRICT") && self.eat("CASCADE") }
        } else if let Some(kind) = self.eat_verb("DROP") {
            DefinitionKind::DropRelation { kind, if_exists: self.eat("IF EXISTS"), name: self.qualified_name()? }
        } else if self.eat("TRUNCATE TABLE") {
            DefinitionKind::Truncate(self.qualified_name()?)
        } else if self.eat("COMMENT ON") {
            let (on, name) = (self.keyword()?, self.qualified_name()?);
            self.expect("IS")?;
            DefinitionKind::Comment { on, name, comment: (!self.eat("NULL")).then(|| self.string()).transpose()? }
        } else if let Some(kind) = self.eat_verb("ALTER") {
            let if_exists = kind == Owned::Table && self.eat("IF EXISTS");
            let name = self.qualified_name()?;
            if kind == Owned::Table && !if_exists && self.eat("EXECUTE") {
                return Ok(Some(Statement::TableExecute(Box::new(self.table_execute(name, location)?))));
            }
            self.alteration(kind, if_exists, name)?
        } else {
            return Ok(None);
        };
        Ok(Some(Statement::Define(Box::new(Definition::new(kind, location)))))
    }

    /// Consumes `verb` and a keyword after it, or nothing.
    fn eat_verb<K: Keywords>(&mut self, verb: &'static str) -> Option<K> {
        let start = self.position;
        let keyword = self.eat(verb).then(|| self.eat_keyword()).flatten();
        if keyword.is_none() {
            self.position = start;
        }
        keyword
    }

    /// `WITH (name = value, …)`, or nothing.
    pub(super) fn with_properties(&mut self) -> Result<Vec<Property>> {
        if self.eat("WITH") { self.parenthesized_list(Self::property) } else { Ok(Vec::new()) }
    }

    pub(super) fn property(&mut self) -> Result<Property> {
        let name = self.identifier()?;
        self.expect("=")?;
        let is_default = self.is_any(1, &[",", ")", ""]) && self.eat("DEFAULT");
        Ok(Property { name, value: (!is_default).then(|| self.expression()).transpose()? })
    }

    pub(super) fn principal(&mut self) -> Result<Principal> {
        let kind = if self.is_identifier(1) { self.eat_keyword() } else { None };
        Ok(Principal { kind, name: self.identifier()? })
    }

    fn create_table(&mut self, replace: bool, location: Location) -> Result<CreateTable> {
        let (if_not_exists, name) = (self.eat("IF NOT EXISTS"), self.qualified_name()?);
        if replace && if_not_exists {
            return Err(
                error!(SyntaxError, "'OR REPLACE' and 'IF NOT EXISTS' clauses can not be used together").at(location)
            );
        }
        let aliases = if self.is_column_list(0) { self.column_aliases()? } else { Vec::new() };
        self.note_expected(0, "(");
        let has_elements = aliases.is_empty() && self.is(0, "(");
        let elements = has_elements.then(|| self.parenthesized_list(Self::table_element)).transpose()?;
        let (comment, properties) = (self.after("COMMENT", Self::string)?, self.with_properties()?);
        let contents = match elements {
            Some(elements) => TableContents::Elements(elements),
            None => {
                self.expect("AS")?;
                let query = self.stored_query()?;
                TableContents::Query { aliases, query, with_data: self.eat("WITH DATA") || !self.eat("WITH NO DATA") }
            }
        };
        Ok(CreateTable { replace, if_not_exists, name, contents, comment, properties, location })
    }

    /// Here alone, parentheses may enclose a whole query that starts with `WITH`.
    fn stored_query(&mut self) -> Result<Box<RootQuery>> {
        if self.is_phrase(0, "( WITH") {
            return self.parenthesized(Self::root_query);
        }
        self.root_query()
    }

    fn table_element(&mut self) -> Result<TableElement> {
        if !self.eat("LIKE") {
            return Ok(TableElement::Column(Box::new(self.column_definition()?)));
        }
        let table = self.qualified_name()?;
        let including_properties = !self.eat("EXCLUDING PROPERTIES") && self.eat("INCLUDING PROPERTIES");
        Ok(TableElement::Like { table, including_properties })
    }

    fn column_definition(&mut self) -> Result<ColumnDefinition> {
        Ok(ColumnDefinition {
            name: self.qualified_name()?,
            data_type: self.data_type()?,
            default: self.after("DEFAULT", Self::default_value)?,
            not_null: self.eat("NOT NULL"),
            comment: self.after("COMMENT", Self::string)?,
            properties: self.with_properties()?,
        })
    }

    fn default_value(&mut self) -> Result<Expr> {
        let location = self.location();
        let literal = self.eat_literal()?.ok_or_else(|| self.expecting("<literal>"))?;
        Ok(Expr::new(ExprKind::Literal(literal), location))
    }

    fn create_view(&mut self, replace: bool) -> Result<CreateView> {
        let (name, comment) = (self.qualified_name()?, self.after("COMMENT", Self::string)?);
        let (security, properties) = (self.after("SECURITY", Self::keyword)?, self.with_properties()?);
        self.expect("AS")?;
        Ok(CreateView {
            replace,
            name,
            comment,
            security,
            properties,
            sql: self.remaining_text(),
            query: self.root_query()?,
        })
    }

    fn table_execute(&mut self, table: QualifiedName, location: Location) -> Result<TableExecute> {
        let procedure = self.identifier()?;
        let arguments = if self.is(0, "(") { self.arguments()? } else { Vec::new() };
        Ok(TableExecute { table, procedure, arguments, filter: self.after("WHERE", Self::expression)?, location })
    }

    fn alteration(&mut self, kind: Owned, if_exists: bool, name: QualifiedName) -> Result<DefinitionKind> {
        if !if_exists && self.eat("SET AUTHORIZATION") {
            return Ok(DefinitionKind::SetAuthorization { kind, name, owner: self.principal()? });
        }
        let kind = match kind {
            Owned::Schema => {
                self.expect("RENAME TO")?;
                return Ok(DefinitionKind::RenameSchema { name, to: self.identifier()? });
            }
            Owned::Table => RelationClass::Table,
            Owned::View => RelationClass::View,
        };
        Ok(if self.eat("RENAME TO") {
            DefinitionKind::RenameRelation { kind, if_exists, name, to: self.qualified_name()? }
        } else if kind == RelationClass::View {
            self.expect("REFRESH")?;
            DefinitionKind::RefreshView(name)
        } else if !if_exists && self.eat("SET PROPERTIES") {
            DefinitionKind::SetProperties { table: name, properties: self.list(Self::property)? }
        } else {
            DefinitionKind::AlterColumn { if_exists, table: name, change: self.column_change()? }
        })
    }

    fn column_change(&mut self) -> Result<ColumnChange> {
        if self.eat("ADD COLUMN") {
            let (if_not_exists, column) = (self.eat("IF NOT EXISTS"), Box::new(self.column_definition()?));
            return Ok(ColumnChange::Add { if_not_exists, column, position: self.column_position()? });
        }
        if self.eat("DROP COLUMN") {
            return Ok(ColumnChange::Drop { if_exists: self.eat("IF EXISTS"), name: self.qualified_name()? });
        }
        if self.eat("RENAME COLUMN") {
            let (if_exists, name) = (self.eat("IF EXISTS"), self.qualified_name()?);
            self.expect("TO")?;
            return Ok(ColumnChange::Rename { if_exists, name, to: self.identifier()? });
        }
        self.expect("ALTER COLUMN")?;
        let name = self.qualified_name()?;
        Ok(if self.eat("SET DATA TYPE") {
            ColumnChange::SetType { name, data_type: self.data_type()? }
        } else if let [column] = name.parts.as_slice()
            && self.eat("DROP NOT NULL")
        {
            ColumnChange::DropNotNull(column.clone())
        } else if self.eat("DROP DEFAULT") {
            ColumnChange::SetDefault { name, value: None }
        } else {
            self.expect("SET DEFAULT")?;
            ColumnChange::SetDefault { name, value: Some(self.default_value()?) }
        })
    }

    fn column_position(&mut self) -> Result<ColumnPosition> {
        Ok(if self.eat("FIRST") {
            ColumnPosition::First
        } else if self.eat("AFTER") {
            ColumnPosition::After(self.identifier()?)
        } else {
            self.eat("LAST");
            ColumnPosition::Last
        })
    }
}
