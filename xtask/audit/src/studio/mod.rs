//! Unsloth Studio's rules for one bundle. They apply only while the project has `studio = true`.

mod bundle;

pub use self::bundle::*;
