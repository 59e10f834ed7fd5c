//! Rewrites of the typed plan.
