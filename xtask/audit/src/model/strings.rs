//! Texts in a bundle's binaries that show whether a feature was compiled in.

use std::fmt;
use std::ops::Not;

use globset::Glob;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Gfx;

/// A text that a bundle must have, or must not.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StringRule {
    pub text: String,
    /// Whether the text must be there (true) or must not (false).
    pub present: bool,
    #[serde(rename = "in")]
    pub scope: Scope,
    #[serde(default)]
    pub severity: Severity,
    /// What users get if the rule is broken, or on a GPU without the feature. It reaches the notes.
    pub reason: String,
    /// The rule holds only for a source that has this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub when: Option<SourceText>,
    /// The feature that the text proves, as the manifest and the release notes name it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub feature: Option<String>,
    /// Globs of the GPU targets on which the feature works. Default: all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gfx: Vec<String>,
    /// Whether the CPU does the work wherever the feature is missing.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub cpu_fallback: bool,
    /// The GLSL extension that the feature needs. A glslc without it stops the build at once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub glsl_extension: Option<String>,
}

impl StringRule {
    /// The feature of a bundle that shows the text and was built for `targets`.
    pub fn feature_on(&self, targets: &[Gfx]) -> Option<Feature> {
        let globs = self.gfx.iter().filter_map(|pattern| Glob::new(pattern).ok());
        let matchers: Vec<_> = globs.map(|glob| glob.compile_matcher()).collect();
        let (works_on, not_on) = targets.iter().cloned().partition(|gfx| {
            self.gfx.is_empty() || matchers.iter().any(|glob| glob.is_match(gfx.to_string()))
        });
        Some(Feature { name: self.feature.clone()?, works_on, not_on })
    }
}

/// A text in the source. Spaces and line breaks in it match any run of them.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SourceText {
    /// A glob of the files to search, relative to the source's top folder.
    pub file: String,
    pub text: String,
}

/// A feature that a bundle's bytes prove. Both lists are empty unless it is built per GPU target.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub struct Feature {
    pub name: String,
    pub works_on: Vec<Gfx>,
    pub not_on: Vec<Gfx>,
}

impl fmt::Display for Feature {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.name)?;
        for (words, targets) in [("works on", &self.works_on), ("not on", &self.not_on)] {
            if !targets.is_empty() {
                write!(formatter, "; {words} {}", Gfx::join(targets, ", "))?;
            }
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    /// Each program together with the project's shared library, or a library product.
    Programs,
    /// ggml's backend: its plugin, or whatever links it in.
    Backend,
    /// The function names of any file that we compiled.
    Symbols,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    #[default]
    Error,
    Warning,
}
