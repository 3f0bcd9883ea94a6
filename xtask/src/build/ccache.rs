//! The compiler cache, which also carries objects from shards to the finishing job.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use reqwest::Url;

use super::Shard;
use crate::host::{Workspace, console, files};
use crate::model::{Invocation, Leg};

pub struct Ccache {
    program: PathBuf,
    languages: Vec<&'static str>,
    settings: Vec<(&'static str, String)>,
    statistics: PathBuf,
}

impl Ccache {
    pub fn find(workspace: &Workspace, leg: &Leg, leg_folder: &Path) -> Result<Option<Self>> {
        let Ok(program) = which::which("ccache") else {
            console::note("ccache is not on PATH, so nothing is kept for builds in other folders");
            return Ok(None);
        };
        let statistics = leg_folder.join("ccache.log");
        files::remove(&statistics)?;
        let text = |path: &Path| path.display().to_string();
        // Six large legs and seven small ones then fit GitHub's 10 GB.
        let size = if leg.promise.backend.compiles_per_gpu() { "1200M" } else { "350M" };
        let settings = vec![
            ("CCACHE_DIR", text(&workspace.cache.join("ccache").join(&leg.id))),
            ("CCACHE_MAXSIZE", size.to_owned()),
            // Paths below this are hashed as relative ones, so a checkout can move.
            ("CCACHE_BASEDIR", text(&workspace.work)),
            ("CCACHE_NOHASHDIR", "1".to_owned()),
            // A reinstalled SDK has new times and the same bytes.
            ("CCACHE_COMPILERCHECK", "content".to_owned()),
            ("CCACHE_SLOPPINESS", "include_file_ctime,include_file_mtime".to_owned()),
            // A miss would otherwise run the preprocessor once more for every GPU target.
            ("CCACHE_DEPEND", "1".to_owned()),
            ("CCACHE_STATSLOG", text(&statistics)),
        ];
        let gpu_language =
            leg.promise.backend.targets().and_then(|it| (it.language)(leg.promise.os));
        let languages = ["C", "CXX"].into_iter().chain(gpu_language).collect();
        Ok(Some(Self { program, languages, settings, statistics }))
    }

    pub fn join(
        &self,
        invocation: &mut Invocation,
        objects: Option<&Path>,
        shard: Option<Shard>,
    ) -> Result<()> {
        for language in &self.languages {
            invocation.define(
                &format!("CMAKE_{language}_COMPILER_LAUNCHER"),
                files::slashed(&self.program),
            );
        }
        self.settings.iter().for_each(|(name, value)| invocation.export(name, value));
        if let Some(objects) = objects {
            files::create_folder(objects)?;
            let url = Url::from_file_path(objects)
                .map_err(|()| anyhow!("{} is not absolute", objects.display()))?;
            // The second is the name before ccache 4.7, which Ubuntu 22.04 predates.
            invocation.export("CCACHE_REMOTE_STORAGE", url.as_str());
            invocation.export("CCACHE_SECONDARY_STORAGE", url.as_str());
        }
        if shard.is_some() {
            // Hits in the shard's own warm cache must be handed on too.
            invocation.export("CCACHE_RESHARE", "1");
        }
        Ok(())
    }

    /// `None` when nothing had to be compiled.
    pub fn hit_rate(&self) -> Option<HitRate> {
        // Each call logs "# <source>" and then its counters.
        let log = files::read_text(&self.statistics).ok()?;
        let is_hit = |line: &&str| matches!(*line, "direct_cache_hit" | "preprocessed_cache_hit");
        let calls = log.lines().filter(|line| line.starts_with('#')).count();
        (calls > 0).then(|| HitRate { hits: log.lines().filter(is_hit).count(), calls })
    }
}

#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct HitRate {
    pub hits: usize,
    pub calls: usize,
}

impl fmt::Display for HitRate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { hits, calls } = self;
        write!(formatter, "compiler cache: {hits} of {calls} hits ({}%)", hits * 100 / calls)
    }
}
