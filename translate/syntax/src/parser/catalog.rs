//! Statements about catalogs, and those taken from StarRocks. Only the latter have strings in double quotes and names
//! in backticks.

use lakegate_types::{Result, error};

use super::{Parser, strip};
use crate::ast::{
    CatalogStatement, Definition, DefinitionKind, Expr, ExprKind, ExternalColumn, ExternalTable, Ident, LikePattern,
    Literal, Property, QualifiedName, Show, Statement, TextProperty,
};
use crate::lexer::Kind;

impl Parser<'_> {
    /// Consumes nothing if another kind of statement starts here.
    pub(super) fn eat_catalog_statement(&mut self) -> Result<Option<Statement>> {
        let statement = if self.eat("CREATE CATALOG") {
            self.create_catalog()?
        } else if self.eat("DROP CATALOG") {
            let (if_exists, name) = (self.eat("IF EXISTS"), self.catalog_name()?);
            CatalogStatement::Drop { if_exists, name, cascade: !self.eat("RESTRICT") && self.eat("CASCADE") }
        } else if self.eat("SET CATALOG") {
            CatalogStatement::Set(self.loose_name()?)
        } else if self.eat("CREATE EXTERNAL CATALOG") {
            CatalogStatement::CreateExternal {
                if_not_exists: self.eat("IF NOT EXISTS"),
                name: self.loose_name()?,
                comment: self.after("COMMENT", Self::loose_string)?,
                properties: self.text_properties()?,
            }
        } else if self.eat("CREATE EXTERNAL RESOURCE") {
            CatalogStatement::CreateResource { name: self.loose_name()?, properties: self.text_properties()? }
        } else if self.eat("DROP RESOURCE") {
            CatalogStatement::DropResource(self.loose_name()?)
        } else if self.eat("CREATE EXTERNAL TABLE") {
            CatalogStatement::CreateTable(self.external_table()?)
        } else if self.eat("REFRESH EXTERNAL TABLE") {
            let name = self.loose_qualified_name()?;
            let partitions = self.after("PARTITION", |parser| parser.parenthesized_list(Self::loose_string))?;
            CatalogStatement::RefreshTable { name, partitions: partitions.unwrap_or_default() }
        } else {
            return self.eat_database_statement();
        };
        Ok(Some(Statement::Catalog(Box::new(statement))))
    }

    fn create_catalog(&mut self) -> Result<CatalogStatement> {
        let (if_not_exists, name) = (self.eat("IF NOT EXISTS"), self.identifier()?);
        self.expect("USING")?;
        Ok(CatalogStatement::Create {
            if_not_exists,
            name,
            connector: self.identifier()?,
            comment: self.after("COMMENT", Self::string)?,
            owner: self.after("AUTHORIZATION", Self::principal)?,
            properties: self.with_properties()?,
        })
    }

    /// A database is a schema, so these yield Trino's statements.
    fn eat_database_statement(&mut self) -> Result<Option<Statement>> {
        let location = self.location();
        let kind = if self.eat("SHOW DATABASES") {
            let catalog = self.container(Self::loose_name)?;
            let like = self.after("LIKE", Self::loose_string)?;
            let like = like.map(|pattern| LikePattern { pattern, escape: Some("\\".into()) });
            return Ok(Some(Statement::Show(Show::Schemas { catalog, like })));
        } else if self.eat("CREATE DATABASE") {
            let (if_not_exists, name) = (self.eat("IF NOT EXISTS"), self.loose_qualified_name()?);
            let properties = self.after("PROPERTIES", |parser| parser.parenthesized_list(Self::schema_property))?;
            DefinitionKind::CreateSchema {
                if_not_exists,
                name,
                owner: None,
                properties: properties.unwrap_or_default(),
            }
        } else if self.eat("DROP DATABASE") {
            let (if_exists, name) = (self.eat("IF EXISTS"), self.loose_qualified_name()?);
            DefinitionKind::DropSchema { if_exists, name, cascade: self.eat("FORCE") }
        } else {
            return Ok(None);
        };
        Ok(Some(Statement::Define(Box::new(Definition::new(kind, location)))))
    }

    fn schema_property(&mut self) -> Result<Property> {
        let name = self.loose_name()?;
        self.expect("=")?;
        let location = self.location();
        let value = Expr::new(ExprKind::Literal(Literal::String(self.loose_string()?)), location);
        Ok(Property { name, value: Some(value) })
    }

    fn external_table(&mut self) -> Result<ExternalTable> {
        let (if_not_exists, name) = (self.eat("IF NOT EXISTS"), self.loose_qualified_name()?);
        let columns = self.parenthesized_list(Self::external_column)?;
        self.expect("ENGINE =")?;
        let (engine, comment) = (self.loose_name()?, self.after("COMMENT", Self::loose_string)?);
        if self.eat("PARTITION BY RANGE") {
            self.parenthesized_list(Self::loose_name)?;
            self.expect("( )")?;
        }
        Ok(ExternalTable { if_not_exists, name, columns, engine, comment, properties: self.text_properties()? })
    }

    fn external_column(&mut self) -> Result<ExternalColumn> {
        let (name, data_type) = (self.loose_name()?, self.data_type()?);
        let not_null = !self.eat("NULL") && self.eat("NOT NULL");
        // A default means nothing to a table that is never written to.
        if self.eat("DEFAULT") && !self.eat("NULL") && !self.eat("CURRENT_TIMESTAMP") {
            self.loose_string()?;
        }
        // StarRocks prints an empty comment for a column that has none.
        let comment = self.after("COMMENT", Self::loose_string)?.filter(|comment| !comment.is_empty());
        Ok(ExternalColumn { name, data_type, not_null, comment })
    }

    fn text_properties(&mut self) -> Result<Vec<TextProperty>> {
        self.expect("PROPERTIES")?;
        self.parenthesized_list(|parser| {
            let (location, name) = (parser.location(), parser.loose_string()?);
            parser.expect("=")?;
            Ok(TextProperty { name, value: parser.loose_string()?, location })
        })
    }

    /// The name in a statement that Trino and StarRocks share. Double quotes keep Trino's meaning.
    pub(super) fn catalog_name(&mut self) -> Result<Ident> {
        if matches!(self.kind(0), Kind::Backquoted | Kind::String) { self.loose_name() } else { self.identifier() }
    }

    /// A name in any quotes, or a word, even one that only Trino reserves.
    fn loose_name(&mut self) -> Result<Ident> {
        let location = self.location();
        let value = match self.kind(0) {
            Kind::Backquoted => strip(self.advance().text, 1, 1).replace("``", "`"),
            Kind::Quoted | Kind::String => self.loose_string()?,
            Kind::Reserved => self.advance().text.into(),
            _ => return self.identifier(),
        };
        if value.is_empty() {
            return Err(error!(SyntaxError, "Zero-length delimited identifier not allowed").at(location));
        }
        Ok(Ident { value, quoted: true, location })
    }

    fn loose_qualified_name(&mut self) -> Result<QualifiedName> {
        let mut name = QualifiedName::from(self.loose_name()?);
        while self.eat(".") {
            name.parts.push(self.loose_name()?);
        }
        Ok(name)
    }

    /// A string in either quotes, with MySQL's escapes.
    fn loose_string(&mut self) -> Result<String> {
        let quote = match self.kind(0) {
            Kind::Quoted => '"',
            Kind::String => '\'',
            _ => return Err(self.expecting("<string>")),
        };
        let (mut text, mut characters) = (String::new(), strip(self.advance().text, 1, 1).chars());
        while let Some(character) = characters.next() {
            let escaped = if character == quote || character == '\\' { characters.next() } else { None };
            match (character, escaped) {
                ('\\', Some('n')) => text.push('\n'),
                ('\\', Some('t')) => text.push('\t'),
                ('\\', Some('r')) => text.push('\r'),
                ('\\', Some('b')) => text.push('\u{8}'),
                ('\\', Some('0')) => text.push('\0'),
                ('\\', Some('Z')) => text.push('\u{1a}'),
                ('\\', Some(wildcard @ ('_' | '%'))) => text.extend(['\\', wildcard]),
                _ => text.push(escaped.unwrap_or(character)),
            }
        }
        Ok(text)
    }
}
