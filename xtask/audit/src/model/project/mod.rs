//! What is built: programs, CMake switches, tags and asset names.
//!
//! A project is data. The TOML files here are the ones that `[project]` can name.

mod templates;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::templates::{PLACEHOLDERS, placeholders_in};
use super::{Backend, Os, Product};

/// Each built-in project's name and file. The first is the default.
pub const BUILT_IN: [(&str, &str); 3] = [
    ("stable-diffusion.cpp", include_str!("stable-diffusion.cpp.toml")),
    ("llama.cpp", include_str!("llama.cpp.toml")),
    ("whisper.cpp", include_str!("whisper.cpp.toml")),
];

/// The project that is built. A key that is left out keeps the value of the built-in project.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Project {
    /// "stable-diffusion.cpp" (the default), "llama.cpp", "whisper.cpp", or one that you describe.
    pub name: String,
    /// An SPDX expression, for the SBOM.
    pub licence: Option<String>,
    /// The CMake targets of the programs.
    pub programs: Vec<String>,
    /// The CMake option without which they are not built.
    pub programs_switch: Option<String>,
    /// The CMake target of the library.
    pub library: String,
    /// The CMake option that makes it a shared library.
    pub library_switch: Option<String>,
    /// Its header, relative to the source.
    pub header: Option<String>,
    /// The project's own CMake option for each backend, where it has one besides ggml's.
    pub switches: BTreeMap<Backend, String>,
    /// The form of upstream's release tags, with `{number}` or `{version}`, and perhaps `{hash}`.
    pub release_tag: String,
    /// Whether an unchanged upstream release keeps its tag. Any other tree's tag ends in `-u<id>`.
    pub plain_tag: bool,
    /// An asset's name without its extension. It may use `{label}`, `{tag}` and the parts of `release_tag`.
    pub asset: String,
    /// The same, for a library.
    pub library_asset: String,
    /// What the names of the manifest, the SBOM and the source archive start with. Default: "sd".
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file_prefix: Option<String>,
    /// The archive format for each system. Default: zip.
    pub archive: BTreeMap<Os, ArchiveFormat>,
    /// CMake variables that give the build its version. They may use `{commit}` too, and `{is_dev}`,
    /// which is OFF for a tag of the form `release_tag` and ON for any other.
    pub defines: BTreeMap<String, String>,
    /// What `gate --run` asks of the programs. Without any, each must only survive `--help`.
    pub smoke_tests: Vec<SmokeTest>,
    /// The library's function that returns the release's tag, or a text that contains the tag.
    pub version_function: Option<String>,
    /// The library's function that lists its devices, as `sd_list_devices` does.
    pub devices_function: Option<String>,
    /// Whether the first program takes sd-cli's flags, with which `probe` upscales a picture.
    pub upscales: bool,
    /// Whether Unsloth Studio's stable-diffusion.cpp installer must be able to use the release.
    pub studio: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SmokeTest {
    /// Default: every program.
    pub program: Option<String>,
    pub arguments: Vec<String>,
    /// A text that the output must contain. It may use `{tag}`, its parts, and `{commit}`.
    #[serde(default)]
    pub prints: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum ArchiveFormat {
    #[default]
    #[serde(rename = "zip")]
    Zip,
    #[serde(rename = "tar.gz")]
    TarGz,
    #[serde(rename = "tar.xz")]
    TarXz,
}

impl Project {
    pub fn stable_diffusion() -> &'static Self {
        static PROJECT: LazyLock<Project> = LazyLock::new(|| {
            Project::configured(toml::Table::new()).expect("the built-in projects are valid")
        });
        &PROJECT
    }

    /// What a stored promise means if it names no project.
    pub(super) fn unstated() -> Self {
        toml::from_str(include_str!("unstated.toml")).expect("unstated.toml is valid")
    }

    /// The built-in project that `written` names, if there is one, with those keys replaced.
    pub fn configured(written: toml::Table) -> Result<Self, toml::de::Error> {
        let name = written.get("name").and_then(toml::Value::as_str).unwrap_or(BUILT_IN[0].0);
        let file = BUILT_IN.iter().find(|(known, _)| *known == name).map_or("", |(_, file)| file);
        let mut table = match file.parse::<toml::Table>()?.remove("project") {
            Some(toml::Value::Table(table)) => table,
            _ => toml::Table::new(),
        };
        table.extend(written);
        table.try_into()
    }

    /// The arguments of each smoke test of a program, and what the program must then print.
    pub fn smoke_tests_of(&self, program: &str) -> Vec<(Vec<&str>, &str)> {
        let mut own = Vec::new();
        for test in &self.smoke_tests {
            if test.program.as_ref().is_none_or(|name| name == program) {
                own.push((test.arguments.iter().map(String::as_str).collect(), &*test.prints));
            }
        }
        if own.is_empty() { vec![(vec!["--help"], "")] } else { own }
    }

    pub fn file_prefix(&self) -> &str {
        self.file_prefix.as_deref().unwrap_or("sd")
    }

    /// The CMake targets, which are also the stems of the files.
    pub fn targets(&self, product: Product) -> &[String] {
        match product {
            Product::Programs => &self.programs,
            Product::Library => std::slice::from_ref(&self.library),
        }
    }
}

impl ArchiveFormat {
    /// Anything but a tarball is taken for a zip, as a wheel is.
    pub fn of_name(name: &str) -> Self {
        match name.to_lowercase() {
            name if name.ends_with(".tar.gz") || name.ends_with(".tgz") => Self::TarGz,
            name if name.ends_with(".tar.xz") => Self::TarXz,
            _ => Self::Zip,
        }
    }

    pub fn extension(self) -> &'static str {
        match self {
            Self::Zip => "zip",
            Self::TarGz => "tar.gz",
            Self::TarXz => "tar.xz",
        }
    }
}
