//! `targets.lock`: the address, size and hash of every toolchain download.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::host::{files, logins};
use crate::usage_error;

const HEADING: &str = "# Written by `sd-xtask lock`. Builds install only what is listed here.\n";

#[derive(Debug, Default, Deserialize, Serialize)]
pub struct Lock {
    pub schema: u32,
    /// Sorted by name.
    #[serde(default, rename = "download")]
    pub downloads: Vec<RemoteFile>,
}

/// A download, known by its bytes.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct RemoteFile {
    /// What the configuration asked for.
    pub name: String,
    pub url: String,
    pub size: u64,
    pub sha256: String,
}

/// A download that a build used.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct UsedDownload {
    #[serde(flatten)]
    pub file: RemoteFile,
    /// Who gave the hash beforehand: `targets.lock`, `targets.toml` or `vendor`. `None` if it was
    /// only measured.
    pub vouched_by: Option<String>,
}

impl Lock {
    pub const FILE_NAME: &str = "targets.lock";

    /// The lock in the folder of `targets.toml`, if there is one.
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(Self::FILE_NAME);
        if !path.exists() {
            return Ok(None);
        }
        let lock =
            files::read_text(&path).and_then(|text| Ok(toml::from_str(&logins::take(&text))?));
        lock.map(Some).map_err(|error| {
            let path = path.display();
            let reason = error.root_cause().to_string();
            usage_error!(
                "{path} is damaged; restore it, or delete it and run `lock`\n{}",
                reason.trim_end()
            )
        })
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        files::write(&folder.join(Self::FILE_NAME), format!("{HEADING}{}", toml::to_string(self)?))
    }

    pub fn get(&self, name: &str) -> Option<&RemoteFile> {
        self.downloads.iter().find(|file| file.name == name)
    }
}
