//! Statements that define schemas, tables and views.

use std::fmt::Display;

use super::{clause, columns, enclosed, flag, list, prefix, string};
use crate::ast::{
    ColumnChange, ColumnDefinition, ColumnPosition, CreateTable, CreateView, Definition, DefinitionKind, Principal,
    Property, TableContents, TableElement, TableExecute,
};

/// ` WITH (name = value, …)`, or nothing.
pub(super) fn with_properties(properties: &[Property]) -> impl Display {
    enclosed(" WITH (", properties, ", ", ")")
}

pub(super) fn comment(text: &Option<String>) -> impl Display {
    clause(" COMMENT ", text.as_deref().map(string))
}

pub(super) fn exists(present: &bool) -> &'static str {
    flag(*present, "IF EXISTS ")
}

pub(super) fn not_exists(present: &bool) -> &'static str {
    flag(*present, "IF NOT EXISTS ")
}

display!(Definition, |definition, f| match &definition.kind {
    DefinitionKind::CreateSchema { if_not_exists, name, owner, properties } => {
        let owner = clause(" AUTHORIZATION ", owner);
        write!(f, "CREATE SCHEMA {}{name}{owner}{}", not_exists(if_not_exists), with_properties(properties))
    }
    DefinitionKind::DropSchema { if_exists, name, cascade } => {
        write!(f, "DROP SCHEMA {}{name}{}", exists(if_exists), flag(*cascade, " CASCADE"))
    }
    DefinitionKind::RenameSchema { name, to } => write!(f, "ALTER SCHEMA {name} RENAME TO {to}"),
    DefinitionKind::DropRelation { kind, if_exists, name } => write!(f, "DROP {kind} {}{name}", exists(if_exists)),
    DefinitionKind::RenameRelation { kind, if_exists, name, to } => {
        write!(f, "ALTER {kind} {}{name} RENAME TO {to}", exists(if_exists))
    }
    DefinitionKind::Truncate(table) => write!(f, "TRUNCATE TABLE {table}"),
    DefinitionKind::AlterColumn { if_exists, table, change } => {
        write!(f, "ALTER TABLE {}{table} {change}", exists(if_exists))
    }
    DefinitionKind::SetProperties { table, properties } => {
        write!(f, "ALTER TABLE {table} SET PROPERTIES {}", list(properties))
    }
    DefinitionKind::Comment { on, name, comment } => {
        write!(f, "COMMENT ON {on} {name} IS {}", comment.as_deref().map_or("NULL".into(), string))
    }
    DefinitionKind::CreateView(view) => view.fmt(f),
    DefinitionKind::RefreshView(name) => write!(f, "ALTER VIEW {name} REFRESH"),
    DefinitionKind::SetAuthorization { kind, name, owner } =>
        write!(f, "ALTER {kind} {name} SET AUTHORIZATION {owner}"),
});

display!(ColumnChange, |change, f| match change {
    ColumnChange::Add { if_not_exists, column, position } => {
        write!(f, "ADD COLUMN {}{column}", not_exists(if_not_exists))?;
        match position {
            ColumnPosition::First => f.write_str(" FIRST"),
            ColumnPosition::After(column) => write!(f, " AFTER {column}"),
            ColumnPosition::Last => Ok(()),
        }
    }
    ColumnChange::Drop { if_exists, name } => write!(f, "DROP COLUMN {}{name}", exists(if_exists)),
    ColumnChange::Rename { if_exists, name, to } => write!(f, "RENAME COLUMN {}{name} TO {to}", exists(if_exists)),
    ColumnChange::SetType { name, data_type } => write!(f, "ALTER COLUMN {name} SET DATA TYPE {data_type}"),
    ColumnChange::DropNotNull(name) => write!(f, "ALTER COLUMN {name} DROP NOT NULL"),
    ColumnChange::SetDefault { name, value: Some(value) } => write!(f, "ALTER COLUMN {name} SET DEFAULT {value}"),
    ColumnChange::SetDefault { name, value: None } => write!(f, "ALTER COLUMN {name} DROP DEFAULT"),
});

display!(CreateView, |view, f| {
    write!(f, "CREATE {}VIEW {}{}", flag(view.replace, "OR REPLACE "), view.name, comment(&view.comment))?;
    write!(f, "{}{} AS {}", clause(" SECURITY ", &view.security), with_properties(&view.properties), view.query)
});

display!(CreateTable, |table, f| {
    write!(f, "CREATE {}TABLE {}{}", flag(table.replace, "OR REPLACE "), not_exists(&table.if_not_exists), table.name)?;
    let (comment, properties) = (comment(&table.comment), with_properties(&table.properties));
    match &table.contents {
        TableContents::Elements(elements) => write!(f, " ({}){comment}{properties}", list(elements)),
        TableContents::Query { aliases, query, with_data } => {
            write!(f, "{}{comment}{properties} AS {query}{}", columns(aliases), flag(!with_data, " WITH NO DATA"))
        }
    }
});

display!(TableElement, |element, f| match element {
    TableElement::Column(column) => column.fmt(f),
    TableElement::Like { table, including_properties } => {
        write!(f, "LIKE {table}{}", flag(*including_properties, " INCLUDING PROPERTIES"))
    }
});

display!(ColumnDefinition, |column, f| {
    write!(f, "{} {}{}", column.name, column.data_type, clause(" DEFAULT ", &column.default))?;
    let required = flag(column.not_null, " NOT NULL");
    write!(f, "{required}{}{}", comment(&column.comment), with_properties(&column.properties))
});

display!(TableExecute, |execute, f| {
    let TableExecute { table, procedure, arguments, filter, .. } = execute;
    write!(
        f,
        "ALTER TABLE {table} EXECUTE {procedure}{}{}",
        enclosed("(", arguments, ", ", ")"),
        clause(" WHERE ", filter)
    )
});

display!(Property, |property, f| match &property.value {
    Some(value) => write!(f, "{} = {value}", property.name),
    None => write!(f, "{} = DEFAULT", property.name),
});

display!(Principal, |principal, f| write!(f, "{}{}", prefix(&principal.kind, " "), principal.name));
