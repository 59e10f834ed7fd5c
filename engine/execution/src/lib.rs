//! Lowers the typed plan to DataFusion operators and runs it.
