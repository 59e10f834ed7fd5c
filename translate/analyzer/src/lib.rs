//! Name and type analysis, from syntax tree to typed plan.
