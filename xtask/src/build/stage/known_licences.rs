//! The licences of vendors' libraries, and the standard texts for those that an SDK lacks.

use std::sync::LazyLock;

use serde::Deserialize;

/// An entry of `known_licences.toml`, which explains the keys.
#[derive(Deserialize)]
pub struct KnownLicence {
    stem: String,
    pub component: String,
    pub licence: String,
    notice: Option<String>,
}

pub fn of_library(stem: &str) -> Option<&'static KnownLicence> {
    static KNOWN: LazyLock<Vec<KnownLicence>> = LazyLock::new(|| {
        let file: toml::Table = include_str!("known_licences.toml").parse().expect("it is TOML");
        file["libraries"].clone().try_into().expect("each library has the right keys")
    });
    KNOWN.iter().find(|known| stem.starts_with(&known.stem))
}

impl KnownLicence {
    /// A file name and SPDX's text for each licence and exception. A vendor's own terms have none.
    pub fn standard_texts(&self) -> Vec<(String, &'static str)> {
        let texts = self.licence.split([' ', '(', ')']).filter_map(|name| {
            let licence = spdx::license_id(name).map(spdx::LicenseId::text);
            let exception = spdx::exception_id(name).map(spdx::ExceptionId::text);
            Some((format!("{name}.txt"), licence.or(exception)?))
        });
        texts.collect()
    }

    /// A file name and what the standard texts leave open: the authors, and the source code.
    pub fn notice(&self) -> Option<(String, &str)> {
        Some(("NOTICE.txt".to_owned(), self.notice.as_ref()?))
    }
}
