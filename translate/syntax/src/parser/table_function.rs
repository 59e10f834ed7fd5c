//! Table function calls.

use lakegate_types::{Result, error};

use super::Parser;
use super::lookahead::Content;
use crate::ast::{
    DescriptorField, EmptyTableTreatment, QualifiedName, Relation, RelationKind, SortItem, TableArgument,
    TableFunctionArgument, TableFunctionCall, TableFunctionValue,
};

impl Parser<'_> {
    pub(super) fn table_function_call(&mut self) -> Result<Box<TableFunctionCall>> {
        let name = self.qualified_name()?;
        self.expect("(")?;
        let has_arguments = !self.is(0, ")") && !self.is_phrase(0, "COPARTITION (");
        let arguments = if has_arguments { self.list(Self::table_function_argument)? } else { Vec::new() };
        let copartition = self.list_after("COPARTITION", Self::copartitioned_tables)?;
        self.expect(")")?;
        Ok(Box::new(TableFunctionCall { name, arguments, copartition }))
    }

    fn copartitioned_tables(&mut self) -> Result<Vec<QualifiedName>> {
        self.parenthesized(|parser| {
            let first = parser.qualified_name()?;
            parser.expect(",")?;
            Ok(std::iter::once(first).chain(parser.list(Self::qualified_name)?).collect())
        })
    }

    fn table_function_argument(&mut self) -> Result<TableFunctionArgument> {
        let name = self.argument_name()?;
        let value = if self.is(0, "TABLE") {
            TableFunctionValue::Table(self.table_argument()?)
        } else if self.is_phrase(0, "CAST ( NULL AS DESCRIPTOR )") {
            self.position += 6;
            TableFunctionValue::Descriptor(None)
        } else if self.is_phrase(0, "DESCRIPTOR (") && self.is_identifier(2) {
            self.advance();
            TableFunctionValue::Descriptor(Some(self.parenthesized_list(Self::descriptor_field)?))
        } else {
            TableFunctionValue::Expr(self.expression()?)
        };
        Ok(TableFunctionArgument { name, value })
    }

    fn descriptor_field(&mut self) -> Result<DescriptorField> {
        let name = self.identifier()?;
        Ok(DescriptorField { name, data_type: self.is_identifier(0).then(|| self.data_type()).transpose()? })
    }

    fn table_argument(&mut self) -> Result<Box<TableArgument>> {
        let location = self.advance().location;
        let kind = if self.is_identifier(1) {
            RelationKind::Table { name: self.parenthesized(Self::qualified_name)?, period: None }
        } else {
            RelationKind::Subquery(self.subquery()?)
        };
        if self.is(0, "COPARTITION") && (!self.is(1, "(") || self.is_column_list(1)) {
            return Err(error!(
                SyntaxError,
                "The word \"COPARTITION\" is ambiguous in this context. To alias an argument, precede the alias with \
                 \"AS\". To specify co-partitioning, change the argument order so that the last argument cannot be \
                 aliased."
            )
            .at(self.location()));
        }
        let starts_clause =
            self.is_phrase(0, "PARTITION BY") || self.is(0, "COPARTITION") || self.is_keyword::<EmptyTableTreatment>(0);
        Ok(Box::new(TableArgument {
            relation: Relation::new(kind, location),
            alias: if starts_clause { None } else { self.alias()? },
            partition_by: self.after("PARTITION BY", Self::expression_set)?,
            when_empty: self.eat_keyword(),
            order_by: self.after("ORDER BY", Self::table_argument_order)?.unwrap_or_default(),
        }))
    }

    fn table_argument_order(&mut self) -> Result<Vec<SortItem>> {
        let is_list = self.is(0, "(")
            && self.content(0) == Content::Other
            && self.is_any(self.past_group(0), &[",", ")", "COPARTITION"]);
        if is_list { self.parenthesized_list(Self::sort_item) } else { Ok(vec![self.sort_item()?]) }
    }
}
