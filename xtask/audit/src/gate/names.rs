//! What the name of an archive, or of a folder inside it, says about the files.

use regex_lite::Regex;

use crate::backend::{self, Description, GPUS};
use crate::model::{Arch, Backend, Gfx, Os, Promise};

#[rustfmt::skip]
const OS_WORDS: &[(&str, Os)] = &[
    ("linux", Os::Linux), ("ubuntu", Os::Linux), ("manylinux", Os::Linux),
    ("win", Os::Windows), ("windows", Os::Windows),
    ("darwin", Os::Macos), ("mac", Os::Macos), ("macos", Os::Macos), ("macosx", Os::Macos), ("osx", Os::Macos),
];

#[rustfmt::skip]
const ARCH_WORDS: &[(&str, Arch)] = &[
    ("x64", Arch::X64), ("amd64", Arch::X64), ("universal", Arch::X64),
    ("arm64", Arch::Arm64), ("aarch64", Arch::Arm64), ("universal", Arch::Arm64),
];

/// Systems that use the same file formats as ours, with other libraries and loaders.
#[rustfmt::skip]
const OTHER_SYSTEMS: &[&str] = &[
    "android", "freebsd", "ios", "linuxmusl", "maccatalyst", "musl", "musllinux", "ohos", "tvos", "xros",
];

/// A name in lower case. Of one like `sd-<tag>-bin-<label>.zip`, only the label counts.
pub struct Label(String);

impl Label {
    pub fn of(name: &str) -> Self {
        let label = ["-bin-", "-lib-"].iter().find_map(|kind| name.rsplit_once(kind));
        let label = label.map_or(name, |(_, label)| label).to_lowercase();
        Self(label.replace("x86_64", "x64").replace("x86-64", "x64"))
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    /// Whether the label has the word, alone or before a version number.
    pub fn has(&self, word: &str) -> bool {
        let parts = self.0.split(['-', '.', '_', ' ', '/', '+']);
        let mut rests = parts.filter_map(|part| part.strip_prefix(word));
        rests.any(|rest| rest.chars().all(|digit| digit.is_ascii_digit()))
    }

    pub fn os(&self) -> Option<Os> {
        OS_WORDS.iter().find(|(word, _)| self.has(word)).map(|&(_, os)| os)
    }

    /// Only a Mac's file can be universal.
    pub fn arches(&self, os: Os) -> Vec<Arch> {
        let is_named = |word: &str| self.has(word) && (word != "universal" || os == Os::Macos);
        let has_arch =
            |arch: &Arch| ARCH_WORDS.iter().any(|(word, of)| of == arch && is_named(word));
        Arch::ALL.into_iter().filter(has_arch).collect()
    }

    pub fn is_for_another_system(&self) -> bool {
        OTHER_SYSTEMS.iter().any(|word| self.has(word))
    }

    /// Whether the label leaves room for this system and processor.
    pub fn allows(&self, os: Os, arch: Arch) -> bool {
        let arches = self.arches(os);
        self.os().is_none_or(|named| named == os) && (arches.is_empty() || arches.contains(&arch))
    }

    /// A name with two backends is taken for the later one, which is the more specific.
    pub fn backend(&self) -> Option<Backend> {
        let is_named =
            |backend: &&&Description| backend.name_words.iter().any(|word| self.has(word));
        let named = backend::ALL.iter().rfind(is_named).map(|description| description.backend);
        named.or_else(|| self.targets().iter().chain(&self.families()).next().map(Gfx::backend))
    }

    /// Such as gfx1151 or sm_89.
    pub fn targets(&self) -> Vec<Gfx> {
        self.words(r"gfx[0-9a-z]+|sm_?\d+").iter().filter_map(|word| word.parse().ok()).collect()
    }

    /// The members of each family such as gfx103X for which AMD releases ROCm.
    pub fn families(&self) -> Vec<Gfx> {
        let families = self.words(r"gfx\d+x");
        let is_member = |target: &str| {
            let family = format!("{}x", &target[..target.len() - 1]);
            families.contains(&family)
        };
        let members = GPUS.iter().filter(|gpu| !gpu.nightly_only && is_member(&gpu.target));
        members.filter_map(|gpu| gpu.target.parse().ok()).collect()
    }

    /// Whether an asset with this label is for another system, processor or GPU than `promise`.
    pub fn contradicts(&self, promise: &Promise) -> bool {
        !self.allows(promise.os, promise.arch)
            || self.backend().is_some_and(|backend| backend != promise.backend)
            || self.targets().iter().any(|gfx| promise.fit(gfx).is_none())
    }

    fn words(&self, pattern: &str) -> Vec<String> {
        let pattern = Regex::new(&format!("(?:^|[^a-z0-9])({pattern})")).expect("it is valid");
        pattern.captures_iter(&self.0).map(|found| found[1].to_owned()).collect()
    }
}
