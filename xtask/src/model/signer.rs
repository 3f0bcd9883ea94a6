//! The command that signs a Windows leg's files.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Leg;

/// A command that gives Windows files an Authenticode signature.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Signer {
    /// The program and its arguments. The files' paths are appended, and it signs them in place.
    pub command: Vec<String>,
    /// Environment variables that the command needs. No other program is given them.
    #[serde(default)]
    pub secrets: Vec<String>,
    /// The GitHub environment that holds the secrets.
    pub environment: Option<String>,
    /// Where to download the program, if it is not installed.
    pub url: Option<String>,
    /// The download's SHA-256.
    pub sha256: Option<String>,
}

impl Leg {
    pub(crate) fn leave_unsigned(&mut self) {
        self.signer = None;
        self.promise.signed = false;
    }
}
