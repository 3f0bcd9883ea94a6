//! The stored files that the auditor reads or writes: a bundle's record, and a probe's.

pub mod newer;
mod record;

pub use self::record::{
    BundleRecord, BundledFile, Component, ProbeRecord, Recipe, SCHEMA, SourceSearch, Stamp,
    recipe_changes,
};
