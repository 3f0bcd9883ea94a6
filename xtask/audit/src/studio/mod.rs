//! Unsloth Studio's rules for one bundle. They apply only while the project has `studio = true`.

mod bundle;
mod installed;
mod rules;

pub use self::bundle::*;
pub use self::installed::{bundle_in, install_folder, library_folders};
pub use self::rules::{check, severity_of_missing_mode};
