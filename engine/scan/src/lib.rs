//! The one Parquet scan that serves every lake format.
