//! File storage for the lake formats.
