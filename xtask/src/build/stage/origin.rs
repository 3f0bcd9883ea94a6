//! Where each bundled file came from, and the licence texts that must travel with it.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::Result;
use xshell::{Shell, cmd};

use super::{Built, known_licences};
use crate::formats::{BundledFile, Component};
use crate::host::{files, process};
use crate::model::tree::library_stem;
use crate::toolchain::CompilerKind;

/// Beside `targets.toml`, for texts that an SDK does not carry. Also the folder in a bundle.
pub(super) const LICENCES: &str = "licenses";

pub(super) struct Origin {
    /// With no files yet.
    pub component: Component,
    /// The licence texts, by their paths in the bundle.
    pub texts: BTreeMap<String, Vec<u8>>,
}

impl Origin {
    /// Puts the texts into the bundle at `folder`, and returns the component that lists them.
    pub fn write(self, folder: &Path, bundled: Vec<BundledFile>) -> Result<Component> {
        for (path, text) in &self.texts {
            files::write(&folder.join(path), text)?;
        }
        let licence_files = self.texts.into_keys().collect();
        Ok(Component { licence_files, files: bundled, ..self.component })
    }

    pub fn of_vendor_library(built: &Built<'_>, library: &Path) -> Result<Self> {
        let stem = library_stem(&files::name(library));
        let known = known_licences::of_library(&stem);
        let name = known.map_or(stem.as_str(), |known| &known.component);
        let sdk = built
            .build
            .tools
            .sdk
            .as_ref()
            .filter(|sdk| sdk.trees.iter().any(|tree| library.starts_with(tree)));
        let package = sdk
            .is_none_or(|sdk| !sdk.is_configured)
            .then(|| Self::of_debian_package(built, library));
        let mut origin = match (package.flatten(), sdk, &built.build.tools.compiler.kind) {
            (Some(package), ..) => package,
            (None, Some(sdk), _) => {
                let mut origin = Self::new(name, &sdk.version, &sdk.origin);
                origin.add_texts(
                    built,
                    &sdk.root,
                    &format!("share/doc/{name}/{{LICENSE,COPYING}}*"),
                )?;
                // An installed CUDA toolkit has one text for everything.
                origin.add_texts(built, &sdk.root, "EULA.txt")?;
                origin
            }
            (None, None, CompilerKind::Msvc(studio)) => {
                let mut origin = Self::new("msvc-runtime", &studio.toolset, "Visual Studio");
                origin.add_texts(built, &studio.root, "Licenses/*/Redist.txt")?;
                origin
            }
            (None, None, _) => {
                Self::new(name, &built.build.tools.compiler.description, "the compiler")
            }
        };
        origin.add_supplied_texts(built)?;
        if let Some(known) = known {
            origin.component.licence = Some(known.licence.clone());
            let standard = if origin.texts.is_empty() { known.standard_texts() } else { vec![] };
            for (file, text) in standard.into_iter().chain(known.notice()) {
                let path = format!("{LICENCES}/{}/{file}", origin.component.name);
                origin.texts.entry(path).or_insert(text.into());
            }
        }
        Ok(origin)
    }

    /// Adds the texts that the maintainer keeps for this component.
    pub fn add_supplied_texts(&mut self, built: &Built<'_>) -> Result<()> {
        self.add_texts(
            built,
            &built.build.request.config.root,
            &format!("{LICENCES}/{}/*", self.component.name),
        )
    }

    /// `None` on other systems, and for a file that no package owns.
    fn of_debian_package(built: &Built<'_>, library: &Path) -> Option<Self> {
        let shell = Shell::new().ok()?;
        let path = dunce::canonicalize(library).ok()?;
        // Before Debian 13, dpkg knows some files of /usr/lib by their old path in /lib.
        let spellings =
            [path.clone(), Path::new("/").join(path.strip_prefix("/usr").unwrap_or(&path))];
        let owner = spellings
            .iter()
            .find_map(|path| process::read(cmd!(shell, "dpkg-query --search {path}")).ok())?;
        let package = owner.split(": ").next()?;
        let listing = process::read(cmd!(shell, "dpkg-query --show {package}")).ok()?;
        let name = package.split(':').next()?;
        let mut origin = Self::new(name, listing.split('\t').nth(1)?, "the distribution's package");
        origin.add_texts(built, &Path::new("/usr/share/doc").join(name), "copyright").ok()?;
        Some(origin)
    }

    pub fn new(name: &str, version: &str, origin: &str) -> Self {
        let component = Component {
            name: name.to_owned(),
            version: version.to_owned(),
            origin: origin.to_owned(),
            licence: None,
            licence_files: Vec::new(),
            files: Vec::new(),
        };
        Self { component, texts: BTreeMap::new() }
    }

    fn add_texts(&mut self, built: &Built<'_>, root: &Path, pattern: &str) -> Result<()> {
        for text in files::matching(root, pattern)? {
            built.require_inside(&root.join(&text))?;
            let path = format!("{LICENCES}/{}/{}", self.component.name, files::name(&text));
            self.texts.insert(path, fs::read(root.join(text))?);
        }
        Ok(())
    }
}
