//! What `init` finds in the folder that it sets up.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::Result;
use regex_lite::Regex;

use super::WORKFLOW_FILE;
use crate::host::files;
use crate::model::Repository;
use crate::model::project::BUILT_IN;
use crate::source::git::Git;
use crate::source::remote::github_repository;

/// All is empty outside a CMake project. Paths have forward slashes.
#[derive(Default)]
pub struct Checkout {
    pub exists: bool,
    pub project: Option<String>,
    /// The address of git's remote `origin`, and the repository on GitHub that the address names.
    pub origin: String,
    pub repository: Option<Repository>,
    tags: Vec<String>,
    pub submodules: Vec<String>,
    /// Each folder that holds patches, and the part of the source that its name points to.
    pub patches: Vec<(String, Option<String>)>,
    pub pins_files: Vec<String>,
    pub programs: Vec<String>,
    /// The CMake option that marks a build's version as one in development.
    pub development_switch: Option<String>,
    /// The workflows that make releases.
    pub publishers: Vec<String>,
}

impl Checkout {
    pub fn read(root: &Path) -> Result<Self> {
        if !root.join("CMakeLists.txt").is_file() {
            return Ok(Self::default());
        }
        // CMake takes a comment in any encoding.
        let text_of = |path: &str| {
            fs::read(root.join(path)).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
        };
        let top = text_of("CMakeLists.txt")?;
        let name =
            matches(r#"(?im)^[^#\w\n]*project\s*\(\s*"?([\w.+-]+)"#, &top).into_iter().next();
        let built_in = |name: &str| {
            let mut known = BUILT_IN.iter().map(|(known, _)| *known);
            known.find(|known| known.trim_end_matches(".cpp") == name.trim_end_matches(".cpp"))
        };
        // A folder that is no git checkout has no remote, tags, submodules or listed files.
        let ask_git = |arguments: &[&str]| {
            let answer =
                root.join(".git").exists().then(|| Git::in_checkout(root).attempt(arguments));
            anyhow::Ok(answer.transpose()?.map(|outcome| outcome.stdout).unwrap_or_default())
        };
        let origin = ask_git(&["config", "--get", "remote.origin.url"])?;
        let modules = ask_git(&["config", "--file", ".gitmodules", "--list"])?;
        let mut submodules = matches(r"(?m)^submodule\..*\.path=(.+)$", &modules);
        let nested = ask_git(&["submodule", "status", "--recursive"])?;
        submodules.extend(matches(r"(?m)^.[0-9a-f]+ (\S+)", &nested));

        let listed = ask_git(&["ls-files", "-z", "--cached", "--others", "--exclude-standard"])?;
        let mut paths = Vec::from_iter(listed.split('\0').map(str::to_owned));
        // A copy of ggml in the tree has programs and patches of its own.
        paths.retain(|path| !path.starts_with("ggml/") && root.join(path).is_file());
        let ending_in =
            |ending: &'static str| paths.iter().filter(move |path| path.ends_with(ending));
        let patch_folders = ending_in(".patch")
            .chain(ending_in(".diff"))
            .map(|path| path.rsplit_once('/').map_or(".", |split| split.0));
        let patches = BTreeSet::from_iter(patch_folders).into_iter().map(|folder| {
            let mut parts = submodules.iter().map(String::as_str).chain(["ggml"]);
            let part = parts.find(|part| folder.contains(&files::name(Path::new(part))));
            (folder.to_owned(), part.filter(|_| folder.contains("patch")).map(str::to_owned))
        });
        let mut programs = Vec::new();
        for path in ending_in("CMakeLists.txt").filter(|path| !path.contains("test")) {
            programs.extend(matches(
                r"(?im)^\s*add_executable\s*\(\s*([\w.+-]+|\$\{PROJECT_NAME\})\s",
                &text_of(path)?,
            ));
        }
        for program in programs.iter_mut().filter(|program| program.starts_with('$')) {
            *program = name.clone().unwrap_or_default();
        }
        let mut publishers = Vec::new();
        for path in paths.iter().filter(|path| path.starts_with(".github/workflows/")) {
            let releasing = r"(gh release|gh-release|create-?[rR]elease|release-action)";
            if path != WORKFLOW_FILE && !matches(releasing, &text_of(path)?).is_empty() {
                publishers.push(path.clone());
            }
        }
        Ok(Self {
            exists: true,
            project: name.map(|name| built_in(&name).map_or(name, str::to_owned)),
            repository: github_repository(origin.trim()),
            origin: origin.trim().to_owned(),
            tags: ask_git(&["tag"])?.split_whitespace().map(str::to_owned).collect(),
            patches: patches.collect(),
            pins_files: ending_in("pr-set.json").cloned().collect(),
            development_switch: matches(r"option\s*\(\s*(\w+_IS_DEV)\s", &top).pop(),
            programs,
            publishers,
            submodules,
        })
    }

    /// What the project's release tags start with.
    pub fn tag_prefix(&self) -> &'static str {
        let is_bare = |tag: &String| tag.starts_with(|letter: char| letter.is_ascii_digit());
        if self.tags.iter().any(is_bare) { "" } else { "v" }
    }
}

/// The first group of each match.
fn matches(pattern: &str, text: &str) -> Vec<String> {
    let pattern = Regex::new(pattern).expect("the pattern is valid");
    pattern.captures_iter(text).map(|found| found[1].to_owned()).collect()
}
