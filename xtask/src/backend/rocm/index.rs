//! Finds TheRock's files on a Python package index.

use anyhow::{Context, Result, bail};
use regex_lite::Regex;
use reqwest::Url;

use crate::host::download;
use crate::host::package::Link;
use crate::model::{Toolchain, Version};

/// AMD moved its releases with version 10. Nightlies are elsewhere, and need an `index`.
pub fn of_version(version: &str) -> &'static str {
    if Version::release_of(version) >= Some(Version::new(&[10])) {
        "https://stable.repo.amd.com/rocm/whl-next"
    } else {
        "https://repo.amd.com/rocm/whl-multi-arch"
    }
}

/// Reads the package's page of a PEP 503 index. `platform` is a wheel tag, such as `win_amd64`.
pub fn find(toolchain: &Toolchain, package: &str, platform: &str) -> Result<Link> {
    let Toolchain { index, version, .. } = toolchain;
    let absence = format!("{index} offers no {package} {version} for {platform}");
    let advice = "check the version, and that AMD builds this target for this system";
    // Links are relative to where a redirect has led.
    let (base, page) = download::page(&format!("{index}/{package}/"))
        .with_context(|| format!("{absence}; {advice}"))?;
    let page = String::from_utf8_lossy(&page);
    let href = Regex::new(r#"(?i)\shref\s*=\s*["']?([^"'\s>]+)"#).expect("the pattern is valid");
    let mut others = Vec::new();
    for url in href.captures_iter(&page).filter_map(|link| base.join(&link[1]).ok()) {
        match version_of(&download::file_name(url.as_str()), package, platform) {
            Some(offered) if offered == version => return Ok(link(url)),
            offered => others.extend(offered.map(str::to_owned)),
        }
    }
    others.dedup();
    match &others[others.len().saturating_sub(8)..] {
        [] => bail!("{absence}; {advice}"),
        last => bail!("{absence}, but it has {}; {advice}", last.join(", ")),
    }
}

fn link(mut url: Url) -> Link {
    let sha256 = url.fragment().and_then(|hash| hash.strip_prefix("sha256=")).map(str::to_owned);
    url.set_fragment(None);
    Link { sha256, ..Link::to(url) }
}

/// The version in the name of the package's sdist, or of a wheel of it that suits the platform.
fn version_of<'a>(file: &'a str, package: &str, platform: &str) -> Option<&'a str> {
    let rest = file.strip_prefix(&format!("{}-", package.replace('-', "_")))?;
    if let Some(version) = rest.strip_suffix(".tar.gz") {
        return Some(version);
    }
    let (version, tags) = rest.strip_suffix(".whl")?.split_once('-')?;
    let tag = tags.rsplit('-').next()?;
    (tag == platform || tag == "any").then_some(version)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_release_has_its_index() {
        for version in ["7.13.0", "7.14.0", "7.14.1"] {
            assert!(of_version(version).ends_with("//repo.amd.com/rocm/whl-multi-arch"));
        }
        assert!(of_version("10.1.0").ends_with("//stable.repo.amd.com/rocm/whl-next"));
    }
}
