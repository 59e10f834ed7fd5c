//! SQL routines, as `WITH FUNCTION` declares them.

use lakegate_types::Location;

use super::{DataType, Expr, Ident, Property, QualifiedName, Security};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct FunctionDefinition {
    pub name: QualifiedName,
    pub parameters: Vec<RoutineParameter>,
    pub returns: DataType,
    /// In the order written; analysis refuses repeats.
    pub characteristics: Vec<RoutineCharacteristic>,
    pub body: RoutineBody,
    pub location: Location,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct RoutineParameter {
    pub name: Option<Ident>,
    pub data_type: DataType,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum RoutineCharacteristic {
    Language(Ident),
    Deterministic(bool),
    /// False for `RETURNS NULL ON NULL INPUT`.
    CalledOnNullInput(bool),
    Security(Security),
    Comment(String),
    Properties(Vec<Property>),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum RoutineBody {
    /// A `Return` or a `Block`.
    Sql(Control),
    /// `AS $$ … $$`: source in another language, without its opening line break.
    External(String),
}

node! {
    /// A statement of a routine's body.
    Control, ControlKind
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum ControlKind {
    Return(Expr),
    Set {
        variable: Ident,
        value: Expr,
    },
    /// `otherwise` is empty without ELSE.
    Case {
        operand: Option<Expr>,
        branches: Vec<ControlBranch>,
        otherwise: Vec<Control>,
    },
    /// The IF branch, then each ELSEIF.
    If {
        branches: Vec<ControlBranch>,
        otherwise: Vec<Control>,
    },
    Iterate(Ident),
    Leave(Ident),
    /// `BEGIN … END`.
    Block {
        variables: Vec<VariableDeclaration>,
        body: Vec<Control>,
    },
    Loop {
        label: Option<Ident>,
        body: Vec<Control>,
    },
    While {
        label: Option<Ident>,
        condition: Expr,
        body: Vec<Control>,
    },
    Repeat {
        label: Option<Ident>,
        body: Vec<Control>,
        until: Expr,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ControlBranch {
    pub condition: Expr,
    pub body: Vec<Control>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct VariableDeclaration {
    pub names: Vec<Ident>,
    pub data_type: DataType,
    pub default: Option<Expr>,
}
