//! Where each loader looks for a library, in order. Only places inside the bundle count.

use super::Process;
use crate::binary::Kind;
use crate::model::Os;
use crate::model::tree::join;

/// Where a search path entry, or a library named by its path, points.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Destination {
    /// From the top folder. It may still hold `..`, and may not exist.
    Inside(String),
    AboveBundle,
    Absolute,
    /// Empty or relative, and so wherever the user happens to be.
    WorkingDirectory,
}

/// Expands `entry` for a file in the folder `origin`, loaded by a program in `program_folder`.
pub fn destination(os: Os, entry: &str, origin: &str, program_folder: &str) -> Destination {
    let tokens: &[(&str, &str)] = match os {
        Os::Linux => &[("$ORIGIN", origin), ("${ORIGIN}", origin)],
        Os::Macos => &[("@loader_path", origin), ("@executable_path", program_folder)],
        Os::Windows => &[],
    };
    let expanded = tokens.iter().find_map(|(token, folder)| {
        let rest = entry.strip_prefix(token)?;
        (rest.is_empty() || rest.starts_with('/')).then(|| format!("{folder}{rest}"))
    });
    match expanded {
        Some(path) if climbs_out(&path) => Destination::AboveBundle,
        Some(path) => Destination::Inside(path),
        None if entry.starts_with('/') => Destination::Absolute,
        None => Destination::WorkingDirectory,
    }
}

fn climbs_out(path: &str) -> bool {
    let depth = path.split('/').try_fold(0_usize, |depth, step| match step {
        "" | "." => Some(depth),
        ".." => depth.checked_sub(1),
        _ => Some(depth + 1),
    });
    depth.is_none()
}

impl Process<'_> {
    /// The paths that the loader tries when the image `requester` asks for `name`.
    pub(super) fn candidates(&self, requester: usize, name: &str) -> Vec<String> {
        let in_each = |folders: Vec<String>, name: &str| {
            folders.iter().map(|folder| join(folder, name)).collect()
        };
        match (self.world.os, name.strip_prefix("@rpath/")) {
            // The program's folder, even for a DLL that lies elsewhere.
            (Os::Windows, _) => {
                let is_module = self.images[0].binary.kind == Kind::Library;
                let interpreter = if is_module { self.world.interpreter } else { None };
                let added = interpreter
                    .into_iter()
                    .flat_map(|interpreter| interpreter.dll_folders(self.world.tree));
                let folders = [self.program_folder()].into_iter().chain(added).map(str::to_owned);
                let extension = if name.contains('.') { "" } else { ".dll" };
                in_each(folders.collect(), &format!("{name}{extension}"))
            }
            (Os::Macos, Some(name)) => in_each(self.inherited_folders(requester), name),
            (Os::Linux, _) if !name.contains('/') => {
                let folders = match &self.images[requester].binary.runpath {
                    Some(runpath) => self.expand(requester, runpath),
                    None => self.inherited_folders(requester),
                };
                in_each(folders, name)
            }
            (Os::Linux | Os::Macos, _) => self.expand(requester, &[name.to_owned()]),
        }
    }

    /// The rpath of the requester, of the image that loaded it and so on, then the program's.
    fn inherited_folders(&self, requester: usize) -> Vec<String> {
        let chain = std::iter::successors(Some(requester), |&index| self.images[index].loader);
        let mut chain: Vec<usize> = chain.collect();
        if self.images[0].binary.kind == Kind::Program && !chain.contains(&0) {
            chain.push(0);
        }
        (chain.into_iter())
            .filter(|&index| self.images[index].binary.runpath.is_none())
            .flat_map(|index| self.expand(index, &self.images[index].binary.rpath))
            .collect()
    }

    fn expand(&self, owner: usize, entries: &[String]) -> Vec<String> {
        let origin = self.images[owner].origin;
        let program_folder = self.program_folder();
        let inside =
            |entry: &String| match destination(self.world.os, entry, origin, program_folder) {
                Destination::Inside(path) => Some(path),
                _ => None,
            };
        entries.iter().filter_map(inside).collect()
    }

    fn program_folder(&self) -> &str {
        self.images[0].origin
    }
}
