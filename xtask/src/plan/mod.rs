//! The plan of a release, as plain values: what each job is to build, and which assets result.
//!
//! `source` makes the plan once and stores it beside the source archive. A later job reads that
//! file, and a command without one makes the same kind of plan for the legs that it was given.

mod invocation;
mod machine;
pub mod recipe;
pub mod script;
pub mod shards;
mod variant;

use std::path::Path;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::machine::{CCACHE_LOG, Compilers, LIBRARY_RULES, MachineFacts, SdkPlace};
use self::shards::Shards;
pub use self::variant::Variant;
use crate::config::{self, Config};
use crate::formats::{self, Recipe, SCHEMA, Stamp};
use crate::host::files;
use crate::host::usage::suggest;
use crate::model::{AssetSpec, Ci, Invocation, Leg, Tag};
use crate::source::{self, Settings, Source};
use crate::usage_error;

#[derive(Clone, Deserialize, Serialize)]
pub struct ReleasePlan {
    pub schema: u32,
    pub source: PlannedSource,
    /// The name of the source archive, which lies beside the plan.
    pub archive: Option<String>,
    /// A rehearsal may lack legs and signatures, and is never published.
    pub rehearsal: bool,
    /// The ids of the legs that are public already, and so need no job.
    pub published: Vec<String>,
    pub legs: Vec<PlannedLeg>,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct PlannedSource {
    #[serde(flatten)]
    pub stamp: Stamp,
    /// The pins, patches and other settings under which the tree was made.
    pub settings: Settings,
}

/// One build.
#[derive(Clone, Deserialize, Serialize)]
pub struct PlannedLeg {
    pub id: String,
    pub ci: Ci,
    pub recipe: Recipe,
    /// What CMake is given on any machine. [`MachineFacts::complete`] adds the rest.
    pub invocation: Invocation,
    /// The whole bundle, and then its profiles.
    pub assets: Vec<AssetSpec>,
    pub shards: Shards,
}

impl ReleasePlan {
    pub fn new(config: &Config, source: PlannedSource, legs: &[&Leg]) -> Result<Self> {
        let legs = legs.iter().map(|leg| PlannedLeg::new(config, &source, leg));
        Ok(Self {
            schema: SCHEMA,
            legs: legs.collect::<Result<_>>()?,
            source,
            archive: None,
            rehearsal: config.is_rehearsal,
            published: Vec::new(),
        })
    }

    /// The plan holds no address, since an address may hold a password. So a job takes its
    /// downloads from `config`, which must ask for the same builds as the plan does.
    pub fn read(path: &Path, config: &Config) -> Result<Self> {
        let plan: Self = files::read_json(path).map_err(|error| usage_error!("{error:#}"))?;
        for planned in &plan.legs {
            let today = recipe::of(config, config.leg(&planned.id)?, &plan.source)?;
            let changes = formats::recipe_changes(&planned.recipe, &today);
            if !changes.is_empty() {
                return Err(usage_error!(
                    "`{}` differs between {} and {}, so run `source` again:\n- {}",
                    planned.id,
                    path.display(),
                    config::FILE_NAME,
                    changes.join("\n- ")
                ));
            }
        }
        Ok(plan)
    }

    pub fn under_tag(mut self, config: &Config, tag: Tag) -> Result<Self> {
        self.source.stamp.tag = tag;
        let legs = self.configured_legs(config)?;
        Self::new(config, self.source, &legs)
    }

    pub fn configured_legs<'a>(&self, config: &'a Config) -> Result<Vec<&'a Leg>> {
        self.legs.iter().map(|leg| config.leg(&leg.id)).collect()
    }

    /// The source archive's path, for a plan that was read from `path`.
    pub fn archive_beside(&self, path: &Path) -> Option<String> {
        Some(files::slashed(&path.with_file_name(self.archive.as_ref()?)))
    }

    pub fn tag(&self) -> &Tag {
        &self.source.stamp.tag
    }

    pub fn leg(&self, id: &str) -> Result<&PlannedLeg> {
        self.legs.iter().find(|leg| leg.id == id).ok_or_else(|| {
            let remedy = suggest(id, self.legs.iter().map(|leg| &leg.id));
            usage_error!("the plan has no leg `{id}`; {remedy}")
        })
    }

    /// Every asset, with the leg that makes it.
    pub fn assets(&self) -> impl Iterator<Item = (&PlannedLeg, &AssetSpec)> {
        self.legs.iter().flat_map(|leg| leg.assets.iter().map(move |asset| (leg, asset)))
    }

    pub fn asset(&self, name: &str) -> Option<(&PlannedLeg, &AssetSpec)> {
        self.assets().find(|(_, asset)| asset.name == name)
    }
}

impl PlannedSource {
    pub fn of(source: &Source) -> Self {
        Self { stamp: source.stamp.clone(), settings: source.settings.clone() }
    }

    /// Stands in for the release's source where none has been fetched.
    pub fn placeholder(config: &Config, tag: Option<Tag>) -> Result<Self> {
        let stamp = Stamp {
            tag: tag.unwrap_or_else(|| config.project.placeholder_tag()),
            upstream_tag: None,
            source_repo: String::new(),
            source_commit: script::COMMIT.to_owned(),
            patches: Vec::new(),
            left_out: Vec::new(),
            source_date: Timestamp::UNIX_EPOCH,
        };
        Ok(Self { stamp, settings: source::current_settings(config, &Settings::new())? })
    }

    fn is_linked(&self) -> bool {
        self.settings.contains_key(source::LINKED_KEY)
    }
}

impl PlannedLeg {
    fn new(config: &Config, source: &PlannedSource, leg: &Leg) -> Result<Self> {
        Ok(Self {
            id: leg.id.clone(),
            ci: leg.ci.clone(),
            recipe: recipe::of(config, leg, source)?,
            invocation: invocation::of(&config.presets, leg, source)?,
            assets: leg.assets(&source.stamp.tag),
            shards: Shards::unmeasured(leg.ci.shards),
        })
    }

    pub fn whole_bundle(&self) -> &AssetSpec {
        &self.assets[0]
    }

    pub fn profiles(&self) -> &[AssetSpec] {
        &self.assets[1..]
    }

    pub fn recipe_for(&self, asset: &AssetSpec) -> Recipe {
        recipe::with_promise(self.recipe.clone(), &asset.promise)
    }
}
