//! A bundled Visual C++ runtime that is older than the tools that built its users.
//!
//! Microsoft supports only a runtime that is at least as new. An older one has every symbol, so
//! the program starts.

use std::collections::{BTreeMap, BTreeSet};

use super::{Bundle, Remark, Rule};
use crate::binary::WindowsFacts;
use crate::host::text::some_of;
use crate::loader::{self, Outcome};
use crate::model::tree::library_stem;
use crate::model::{Severity, Version};

/// From this version on, the headers set up a `std::mutex` in a way that older runtimes crash on.
const NEW_MUTEX: [u32; 2] = [14, 40];

/// The files that import a runtime, by the version of their linker.
type Users<'a> = BTreeMap<&'a Version, BTreeSet<&'a str>>;

pub fn check(bundle: &Bundle<'_>) -> Vec<Remark> {
    let mut runtimes: BTreeMap<&str, Users<'_>> = BTreeMap::new();
    for load in &bundle.loads {
        for user in load.images() {
            let Some(WindowsFacts { linker, .. }) = &user.binary.windows else { continue };
            for binding in
                user.bindings.iter().filter(|binding| loader::is_visual_cpp(binding.name))
            {
                if let Outcome::Bundled(index) = binding.outcome {
                    let users = runtimes.entry(load.process.images[index].path).or_default();
                    users.entry(linker).or_default().insert(user.path);
                }
            }
        }
    }
    runtimes.iter().filter_map(|(path, users)| too_old(bundle, path, users)).collect()
}

fn too_old(bundle: &Bundle<'_>, path: &str, users: &Users<'_>) -> Option<Remark> {
    let runtime = bundle.binaries.get(path)?.windows.as_ref()?;
    // Microsoft links a runtime with older tools, so its resource is the better witness.
    let version = runtime.file_version.as_ref().unwrap_or(&runtime.linker);
    let (&linker, users) = users.last_key_value().filter(|(linker, _)| **linker > version)?;
    let new_mutex = &Version::new(&NEW_MUTEX);
    let has_mutex = library_stem(path).split('-').next() == Some("msvcp140");
    let (severity, consequence) = match has_mutex && version < new_mutex && linker >= new_mutex {
        true => (Severity::Error, "so the first std::mutex crashes"),
        // No error, since a Visual Studio can come with a runtime that is older than its linker.
        false => (Severity::Warning, "which Microsoft does not support"),
    };
    let message = format!(
        "is version {version} of the Visual C++ runtime, older than the {linker} that linked {}, \
         {consequence}; ship the runtime of the Visual Studio that built them",
        some_of(&Vec::from_iter(users))
    );
    Some(Rule::WrongCopy.at(severity, path, message))
}
