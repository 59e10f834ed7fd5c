//! Identifiers and dotted names.

use lakegate_types::Location;

/// An identifier as it was written, without its quotes.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Ident {
    pub value: String,
    pub quoted: bool,
    pub location: Location,
}

impl Ident {
    /// The lower-case form by which catalogs, tables, columns and functions are matched, quoted or not.
    pub fn normalized(&self) -> String {
        self.value.to_lowercase()
    }

    /// The SQL standard's form, by which pattern variables, window names and argument names are matched:
    /// upper case unless quoted.
    pub fn canonical(&self) -> String {
        if self.quoted { self.value.clone() } else { self.value.to_uppercase() }
    }
}

/// One or more identifiers joined by dots.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct QualifiedName {
    pub parts: Vec<Ident>,
    pub location: Location,
}

impl QualifiedName {
    /// Each part in lower case.
    pub fn normalized(&self) -> Vec<String> {
        self.parts.iter().map(Ident::normalized).collect()
    }
}

impl From<Ident> for QualifiedName {
    fn from(ident: Ident) -> Self {
        Self { location: ident.location, parts: vec![ident] }
    }
}

/// `AS name (columns)`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Alias {
    pub name: Ident,
    /// Empty when no column list was given.
    pub columns: Vec<Ident>,
}
