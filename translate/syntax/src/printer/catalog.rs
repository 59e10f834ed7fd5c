//! Statements that connect Lakegate to sources.

use std::fmt::Display;

use super::definition::{comment, exists, not_exists, with_properties};
use super::{clause, enclosed, flag, joined, list, string};
use crate::ast::{CatalogStatement, ExternalColumn, ExternalTable, Ident, QualifiedName, TextProperty};

fn loose_string(text: &str) -> String {
    string(&text.replace('\\', "\\\\"))
}

fn loose_name(name: &Ident) -> String {
    if name.quoted { format!("`{}`", name.value.replace('`', "``")) } else { name.value.clone() }
}

fn loose_qualified_name(name: &QualifiedName) -> impl Display {
    joined(name.parts.iter().map(loose_name), ".")
}

fn loose_comment(text: &Option<String>) -> impl Display {
    clause(" COMMENT ", text.as_deref().map(loose_string))
}

display!(CatalogStatement, |statement, f| match statement {
    CatalogStatement::Create { if_not_exists, name, connector, comment: text, owner, properties } => {
        write!(f, "CREATE CATALOG {}{name} USING {connector}", not_exists(if_not_exists))?;
        write!(f, "{}{}{}", comment(text), clause(" AUTHORIZATION ", owner), with_properties(properties))
    }
    CatalogStatement::CreateExternal { if_not_exists, name, comment, properties } => {
        write!(f, "CREATE EXTERNAL CATALOG {}{}", not_exists(if_not_exists), loose_name(name))?;
        write!(f, "{} PROPERTIES ({})", loose_comment(comment), list(properties))
    }
    CatalogStatement::Drop { if_exists, name, cascade } => {
        write!(f, "DROP CATALOG {}{name}{}", exists(if_exists), flag(*cascade, " CASCADE"))
    }
    CatalogStatement::Set(name) => write!(f, "SET CATALOG {}", loose_name(name)),
    CatalogStatement::CreateResource { name, properties } => {
        write!(f, "CREATE EXTERNAL RESOURCE {} PROPERTIES ({})", loose_name(name), list(properties))
    }
    CatalogStatement::DropResource(name) => write!(f, "DROP RESOURCE {}", loose_name(name)),
    CatalogStatement::CreateTable(ExternalTable { if_not_exists, name, columns, engine, comment, properties }) => {
        write!(f, "CREATE EXTERNAL TABLE {}{}", not_exists(if_not_exists), loose_qualified_name(name))?;
        write!(f, " ({}) ENGINE = {}", list(columns), loose_name(engine))?;
        write!(f, "{} PROPERTIES ({})", loose_comment(comment), list(properties))
    }
    CatalogStatement::RefreshTable { name, partitions } => {
        let partitions = enclosed(" PARTITION (", partitions.iter().map(|text| loose_string(text)), ", ", ")");
        write!(f, "REFRESH EXTERNAL TABLE {}{partitions}", loose_qualified_name(name))
    }
});

display!(TextProperty, |property, f| write!(f, "{} = {}", loose_string(&property.name), loose_string(&property.value)));

display!(ExternalColumn, |column, f| {
    let ExternalColumn { name, data_type, not_null, comment } = column;
    write!(f, "{} {data_type}{}{}", loose_name(name), flag(*not_null, " NOT NULL"), loose_comment(comment))
});
