//! Names that come from outside and end up in paths, URLs and compiler flags.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Lets serde store a type through its `FromStr` and `Display`.
macro_rules! stored_as_text {
    ($kind:ty) => {
        impl TryFrom<String> for $kind {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                text.parse()
            }
        }

        impl From<$kind> for String {
            fn from(value: $kind) -> Self {
                value.to_string()
            }
        }
    };
}

pub(super) use stored_as_text;

/// Whether GitHub, file systems and compilers all leave `text` as it is.
pub fn is_plain(text: &str) -> bool {
    let allowed = |character: char| character.is_ascii_alphanumeric() || "._-".contains(character);
    text.chars().all(allowed)
        && text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && !text.ends_with('.')
        && !text.contains("..")
}

/// A release tag.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Tag(String);

impl Tag {
    /// Stands in where no source has been fetched, and has the shape of a real tag.
    pub fn placeholder() -> Self {
        Self("master-0-0000000-u0000000".to_owned())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Tag {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if !is_plain(text) {
            return Err(format!(
                "{text:?} cannot be a tag: start with a letter or digit, and use only letters, \
                 digits, `-`, `_` and single inner dots, as GitHub renames any other asset"
            ));
        }
        Ok(Self(text.to_owned()))
    }
}

impl fmt::Display for Tag {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

stored_as_text!(Tag);

/// A GitHub repository, as `owner/name` or as its URL.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Repository {
    pub owner: String,
    pub name: String,
}

impl FromStr for Repository {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let trimmed = text.trim().trim_end_matches('/');
        let location = trimmed.split_once("://").map_or(trimmed, |(_scheme, rest)| rest);
        let location = location.trim_start_matches("git@").trim_start_matches("www.");
        let path = (location.strip_prefix("github.com"))
            .and_then(|rest| rest.strip_prefix(['/', ':']))
            .unwrap_or(trimmed);
        match path.trim_end_matches(".git").split_once('/') {
            Some((owner, name)) if is_plain(owner) && is_plain(name) => {
                Ok(Self { owner: owner.to_owned(), name: name.to_owned() })
            }
            _ => Err(format!(
                "{text:?} is not a GitHub repository: write OWNER/NAME or \
                 https://github.com/OWNER/NAME"
            )),
        }
    }
}

impl fmt::Display for Repository {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.owner, self.name)
    }
}

stored_as_text!(Repository);
