//! Requires all legs in a folder to come from one source and from today's configuration.
//!
//! A mix, or a local-only build, means that the folder is not the output of one release run. So it
//! is refused whole, even if only an optional leg is at fault.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::build::recipe;
use crate::config::Config;
use crate::formats::{Manifest, Receipt, Stamp};
use crate::host::{console, files};
use crate::release::standing;

/// The receipts in `dist` that belong to the release. One that is unreadable is reported with its leg.
pub fn receipts(config: &Config, dist: &Path) -> Result<Vec<Receipt>> {
    let (assets, mut receipts, mut faults) = (config.release_assets(), Vec::new(), Vec::new());
    for path in files::list(dist)?.iter().filter(|it| files::name(it).ends_with(Receipt::SUFFIX)) {
        let Ok(receipt) = files::read_json::<Receipt>(path) else { continue };
        let Receipt { asset, bundle, .. } = &receipt;
        if Receipt::path_beside(&dist.join(asset)) != *path {
            faults.push(format!("{} is the receipt of another asset, {asset}", files::name(path)));
        }
        let Some(leg) = assets.iter().find(|leg| leg.asset(&bundle.stamp.tag) == *asset) else {
            console::warning(format!(
                "{asset} belongs to no leg of the release, so it is left out"
            ));
            continue;
        };
        let now = recipe::of(config, leg)?;
        // A local-only build is refused for that, which says more.
        let built = bundle.recipe.iter().filter(|_| bundle.local_only.is_empty());
        let changes = built.flat_map(|built| recipe::changes(built, &now));
        faults.extend(changes.map(|change| format!("{asset}: {change}; build it again")));
        receipts.push(receipt);
    }
    ensure!(
        faults.is_empty(),
        "the legs do not match the configuration:\n- {}",
        faults.join("\n- ")
    );
    require_one_source(&receipts)?;
    let reasons = receipts
        .iter()
        .flat_map(|it| it.bundle.local_only.iter().map(|why| format!("\n- {}: {why}", it.asset)));
    let reasons: String = reasons.collect();
    ensure!(reasons.is_empty(), "a local-only build cannot be released:{reasons}");
    Ok(receipts)
}

/// The source of the new legs, which must be that of the `published` ones too.
pub fn shared_stamp(
    config: &Config,
    dist: &Path,
    receipts: &[Receipt],
    published: Option<&Manifest>,
) -> Result<Stamp> {
    let stamp = match (receipts.first(), published) {
        (Some(receipt), _) => receipt.bundle.stamp.clone(),
        (None, Some(manifest)) => stamp_of(manifest)?,
        (None, None) => bail!(
            "{} holds no leg of the release with its {}; `build-leg` writes both",
            dist.display(),
            Receipt::SUFFIX
        ),
    };
    if let Some(manifest) = published {
        let changes = standing::changes_since(config, manifest, &stamp.source_commit)?;
        ensure!(
            changes.is_empty(),
            "{} was released from another configuration, so it needs a new tag, which \
             `source --repo` derives:\n- {}",
            stamp.tag,
            changes.join("\n- ")
        );
    }
    let new = receipts.iter().map(|it| (&it.asset, &it.bundle.source_sha256));
    let old = published.iter().flat_map(|it| &it.assets).map(|it| (&it.name, &it.source_sha256));
    let mut hashes = old.chain(new).filter_map(|(name, sha256)| Some((name, sha256.as_ref()?)));
    if let Some((first, sha256)) = hashes.next()
        && let Some((other, _)) = hashes.find(|(_, other)| *other != sha256)
    {
        bail!(
            "{first} and {other} were built from different source files; build all from one source"
        );
    }
    Ok(stamp)
}

fn require_one_source(receipts: &[Receipt]) -> Result<()> {
    let describe = |Receipt { asset, bundle, .. }: &Receipt| {
        let Stamp { tag, source_commit, patches, .. } = &bundle.stamp;
        let patches: String = patches.iter().map(|patch| format!(" + {patch}")).collect();
        format!("\n- {asset} is {tag} at {source_commit}{patches}")
    };
    match receipts.iter().find(|it| it.bundle.stamp != receipts[0].bundle.stamp) {
        Some(other) => bail!(
            "the legs have a mixed tag or commit; build all from one source:{}{}",
            describe(&receipts[0]),
            describe(other)
        ),
        None => Ok(()),
    }
}

fn stamp_of(manifest: &Manifest) -> Result<Stamp> {
    Ok(Stamp {
        tag: manifest.tag.clone(),
        upstream_tag: manifest.upstream_tag.as_ref().and_then(|tag| tag.parse().ok()),
        source_repo: manifest.source_repo.clone(),
        source_commit: manifest.source_commit.clone(),
        patches: manifest.patches.clone(),
        left_out: Vec::new(),
        source_date: manifest.generated_at.parse().context("the published manifest has no date")?,
    })
}
