//! What a file imports and exports, in the same terms for every format.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use object::{ExportFlags, ImportFlags, NameOrOrdinal, Object};

use super::fields::Names;

#[derive(Clone, Debug, Default)]
pub struct Symbols {
    pub imports: Vec<Import>,
    /// Each name with its ELF versions. A PE ordinal is the name `#7`.
    pub exports: BTreeMap<String, Vec<String>>,
    pub versions_defined: BTreeSet<String>,
    pub versions_needed: Vec<VersionNeed>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Import {
    pub name: String,
    /// `None` where any loaded file may supply it, as is usual in ELF.
    pub library: Option<String>,
    pub version: Option<String>,
    pub weak: bool,
}

/// An ELF symbol version that `library` must define, or the file does not load.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VersionNeed {
    pub library: String,
    pub version: String,
}

impl Symbols {
    pub(super) fn read<'data>(file: &impl Object<'data>, names: &mut Names) -> Result<Self> {
        let mut imports = Vec::new();
        for import in file.imports()? {
            let import = import?;
            let version = match import.flags() {
                ImportFlags::Elf { version, .. } => version,
                _ => None,
            };
            let library = Some(import.library()).filter(|library| !library.is_empty());
            imports.push(Import {
                name: spell(import.name(), names)?,
                library: library.map(|library| names.copy(library)).transpose()?,
                version: version.map(|version| names.copy(version)).transpose()?,
                weak: import.is_weak(),
            });
        }
        Self::with_imports(imports, file, names)
    }

    /// Reads only the exports.
    pub(super) fn with_imports<'data>(
        imports: Vec<Import>,
        file: &impl Object<'data>,
        names: &mut Names,
    ) -> Result<Self> {
        let mut symbols = Self { imports, ..Self::default() };
        for export in file.exports()? {
            let export = export?;
            let versions = symbols.exports.entry(spell(export.name(), names)?).or_default();
            match export.flags() {
                ExportFlags::Elf { version: Some(version), .. } => {
                    versions.push(names.copy(version)?);
                }
                ExportFlags::Pe { ordinal } => {
                    symbols.exports.insert(format!("#{}", ordinal.0), Vec::new());
                }
                _ => {}
            }
        }
        Ok(symbols)
    }

    /// A definition without a version satisfies a request for any.
    pub fn defines(&self, name: &str, version: Option<&str>) -> bool {
        self.exports.get(name).is_some_and(|defined| {
            version.is_none_or(|wanted| {
                defined.is_empty() || defined.iter().any(|version| version == wanted)
            })
        })
    }
}

fn spell(name: NameOrOrdinal<&[u8]>, names: &mut Names) -> Result<String> {
    match name {
        NameOrOrdinal::Name(name) => names.copy(name),
        NameOrOrdinal::Ordinal(ordinal) => Ok(format!("#{ordinal}")),
    }
}
