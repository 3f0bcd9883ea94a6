//! An asset that a leg is to give: its whole bundle, or one of its profiles.

use serde::{Deserialize, Serialize};

use super::Promise;

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct AssetSpec {
    pub name: String,
    /// The name without its extension, with placeholders for the tag and its parts.
    pub template: String,
    /// The id of the leg that builds the asset.
    pub leg: String,
    pub label: String,
    /// The version of the leg's SDK.
    pub toolchain: Option<String>,
    /// Nothing is published without this asset.
    pub required: bool,
    pub promise: Promise,
}

impl AssetSpec {
    /// `None` for a whole bundle.
    pub fn profile(&self) -> Option<&str> {
        Some(&self.promise.profile.as_ref()?.name)
    }

    pub fn title(&self) -> String {
        title(&self.leg, self.profile())
    }
}

/// How messages name a leg's whole bundle, or one of its profiles.
pub fn title(leg: &str, profile: Option<&str>) -> String {
    match profile {
        Some(profile) => format!("{leg} ({profile})"),
        None => leg.to_owned(),
    }
}
