//! Where a repository is fetched from.

use std::path::Path;

use super::draft;
use crate::github::github_server;
use crate::host::{files, logins};
use crate::model::Repository;

/// The repository that an address on GitHub names, even if the address holds a password.
pub fn github_repository(address: &str) -> Option<Repository> {
    let location = address.rsplit('@').next()?;
    // Without the host's name, a relative path would pass for `owner/name`.
    if location.contains("github.com") { location.parse().ok() } else { None }
}

#[derive(Clone)]
pub struct Remote {
    /// What git is given. It may hold credentials or a local path.
    pub url: String,
    /// Set when GitHub's API knows this repository.
    pub repository: Option<Repository>,
}

impl Remote {
    /// `text` is a folder relative to `root`, `owner/name`, or any other address that git knows.
    pub fn parse(root: &Path, text: &str) -> Self {
        let folder = root.join(text);
        if folder.exists() {
            return Self { url: files::slashed(&folder), repository: None };
        }
        match text.parse::<Repository>() {
            Ok(repository) if !text.contains(':') => Self::on_github(repository),
            parsed => Self { url: logins::restore(text), repository: parsed.ok() },
        }
    }

    pub fn on_github(repository: Repository) -> Self {
        let url = format!("{}/{repository}", github_server());
        Self { url, repository: Some(repository) }
    }

    /// Resolves an address in `.gitmodules`, which may be relative to this one.
    pub fn submodule(&self, address: &str) -> Self {
        let mut base = self.url.trim_end_matches('/');
        let mut rest = address.strip_prefix("./").unwrap_or(address);
        while let Some(shorter) = rest.strip_prefix("../") {
            base = base.rsplit_once('/').map_or(base, |(parent, _)| parent);
            rest = shorter;
        }
        let url = if rest == address { address.to_owned() } else { format!("{base}/{rest}") };
        Self { url, repository: None }
    }

    /// A name that is fit to publish.
    pub fn public_name(&self) -> String {
        if let Some(repository) = &self.repository {
            return repository.to_string();
        }
        match self.url.split_once("://") {
            Some((scheme, location)) if scheme != "file" => {
                let without_user = location.rsplit('@').next().unwrap_or(location);
                format!("{scheme}://{without_user}")
            }
            _ => draft::LOCAL.to_owned(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn remote(text: &str) -> Remote {
        Remote::parse(Path::new("/nowhere"), text)
    }

    #[test]
    fn a_public_name_has_no_password_and_no_path() {
        let name = |text| remote(text).public_name();
        assert_eq!(name("https://me:secret@git.example/sd.git"), "https://git.example/sd.git");
        assert_eq!(name("git@github.com:owner/sd.git"), "owner/sd");
        assert_eq!(name("file:///home/me/sd"), "local");
    }

    #[test]
    fn a_relative_submodule_is_beside_its_parent() {
        let url = |address| remote("https://git.example/owner/sd.git").submodule(address).url;
        assert_eq!(url("../ggml.git"), "https://git.example/owner/ggml.git");
        assert_eq!(url("../../other/ggml"), "https://git.example/other/ggml");
        assert_eq!(url("https://else.example/ggml"), "https://else.example/ggml");
    }
}
