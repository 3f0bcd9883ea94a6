//! Whether the bundle starts: its programs, its plugins, and where their libraries came from.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::child::Question;
use super::environment::is_from_gpu_stack;
use super::installed::{Member, is_same_file_name};
use super::session::{LOAD_LIMIT, Session};
use crate::host::files;
use crate::loader::{self, Provider};
use crate::model::{Backend, Os, Product};
use crate::report::{Report, Rule};
use crate::studio;

/// Returns the first program, or the library, if it started.
pub fn check<'a>(session: &'a Session, report: &mut Report) -> Result<Option<&'a Member>> {
    let mut startup = Startup { session, report, not_loaded: BTreeMap::new() };
    let mut started = Vec::new();
    for target in session.promise.products() {
        started.push(match session.bundle.entry(target) {
            Some(entry) => startup.start(entry, target)?.then_some(entry),
            None => {
                startup.report.error(
                    Rule::Run,
                    target,
                    "is not in the bundle, or is no file that a loader takes",
                );
                None
            }
        });
    }
    let first = started.first().copied().flatten();
    match (first, session.promise.product) {
        (Some(library), Product::Library) => startup.find_device(library)?,
        (Some(entry), Product::Programs) => {
            for plugin in session.bundle.plugins(entry) {
                startup.load_plugin(entry, &plugin)?;
            }
        }
        (None, _) => {}
    }
    let skips_plugins = first.is_none() && session.promise.product == Product::Programs;
    for (lack, names) in startup.not_loaded {
        let files = names.join(", ") + if skips_plugins { " and any plugins" } else { "" };
        report.not_checked.push(format!("loading {files}, as this machine {lack}"));
    }
    report.merge_repeats();
    Ok(first)
}

struct Startup<'a> {
    session: &'a Session,
    report: &'a mut Report,
    /// The files that this machine could not load, by what it lacks.
    not_loaded: BTreeMap<String, Vec<String>>,
}

impl<'a> Startup<'a> {
    /// Says whether the program or library started.
    fn start(&mut self, entry: &Member, target: &str) -> Result<bool> {
        let failure = match self.session.promise.product {
            Product::Programs => self.run_smoke_tests(entry, target)?,
            Product::Library => {
                self.load_library(entry)?.map(|why| format!("does not load: {why}"))
            }
        };
        if let Some(failure) = failure {
            self.failed(entry, &entry.name, &failure)?;
            return Ok(false);
        }
        match self.session.loaded_files(entry, None)? {
            Ok(loaded) => self.check_origins(&loaded),
            Err(failure) => (self.report.not_checked)
                .push(format!("where the libraries of {} come from: {failure}", entry.name)),
        }
        Ok(true)
    }

    /// Returns how the program failed, if it did not run to its end.
    fn run_smoke_tests(&mut self, program: &Member, target: &str) -> Result<Option<String>> {
        let session = self.session;
        let project = &session.promise.project;
        let limit = if project.studio { studio::HELP_LIMIT } else { LOAD_LIMIT };
        for (arguments, prints) in project.smoke_tests_of(target) {
            let asked = arguments.join(" ");
            match session.finish(session.command(&program.path, &arguments), limit)? {
                // glibc exits with 1 for a missing version, as a program may after printing its help.
                Ok(output) if lacks_system_version(&output.stderr) => {
                    return Ok(Some(format!(
                        "with {asked} it failed{}",
                        session.last_words(&output)
                    )));
                }
                Ok(output) => {
                    self.check_output(program, &asked, &(output.stdout + &output.stderr), prints)
                }
                Err(failure) => return Ok(Some(format!("with {asked} it {failure}"))),
            }
        }
        Ok(None)
    }

    /// Returns how the library failed, if it did not load.
    fn load_library(&mut self, library: &Member) -> Result<Option<String>> {
        let Some(function) = &self.session.promise.project.version_function else {
            return Ok(self.session.loaded_files(library, None)?.err());
        };
        let answer = self.session.ask::<String>(library, Question::Version(function.clone()))?;
        Ok(answer.map(|version| self.check_output(library, function, &version, "{tag}")).err())
    }

    fn check_output(&mut self, entry: &Member, asked: &str, output: &str, template: &str) {
        let project = &self.session.promise.project;
        let expected = match self.report.record.as_ref().map(|record| &record.stamp) {
            _ if !template.contains('{') => template.to_owned(),
            Some(stamp) => project.fill_with_commit(template, &stamp.tag, &stamp.source_commit),
            None => {
                let check = format!("the version of {}: no record says which is right", entry.name);
                return self.report.not_checked.push(check);
            }
        };
        if !has_phrase(output, &expected) {
            let shown = output.lines().find(|line| !line.is_empty()).unwrap_or_default();
            let message = format!(
                "answers {asked} with {shown:?}, and not with `{expected}`; have [project] `defines` give the \
                 build its version, or correct what [project] expects"
            );
            self.report.error(Rule::Run, &entry.name, message);
        }
    }

    /// Every machine has a processor, so a library that lists none has not found its backends.
    fn find_device(&mut self, library: &Member) -> Result<()> {
        let name = &library.name;
        match self.session.devices_of(library)? {
            Ok(Some(devices))
                if devices.iter().any(|device| device.backend() == Some(Backend::Cpu)) => {}
            Ok(Some(_)) => self.report.error(
                Rule::Run,
                name,
                "finds no CPU device when another program loads it; build with GGML_BACKEND_DL=OFF",
            ),
            Ok(None) => (self.report.not_checked)
                .push(format!("the devices of {name}, as it has no function that lists them")),
            Err(failure) => {
                self.report.error(Rule::Run, name, format!("cannot list its devices: {failure}"))
            }
        }
        Ok(())
    }

    fn load_plugin(&mut self, entry: &Member, plugin: &Path) -> Result<()> {
        match self.session.loaded_files(entry, Some(plugin))? {
            Ok(loaded) => self.check_origins(&loaded),
            Err(failure) => {
                let name = self.session.bundle.relative(plugin.display()).replace('\\', "/");
                let message = format!("does not load, so ggml would go on without it: {failure}");
                self.failed(entry, &name, &message)?;
            }
        }
        Ok(())
    }

    /// Records a failure to load the file `name`, unless this machine is to blame.
    fn failed(&mut self, entry: &Member, name: &str, failure: &str) -> Result<()> {
        let bundle = &self.session.bundle;
        let closure = bundle.member(name).map(|member| bundle.closure(member)).unwrap_or_default();
        let mut absent = self.session.absent_libraries(entry, closure)?;
        // Windows does not say which library it missed.
        absent.retain(|library| Os::HOST == Os::Windows || failure.contains(library));
        for library in &absent {
            self.session.note_trouble(&format!("{library}: cannot open it"));
        }
        let runtime = self.session.promise.runtime;
        let missed = absent.iter().find(|library| is_from_gpu_stack(library, runtime));
        let lack = match missed {
            Some(driver) => format!("has no {driver}"),
            // Whether the bundle may need that version is for the floor rule to say.
            None if lacks_system_version(failure) => {
                format!("is older than the bundle ({failure})")
            }
            None => {
                self.report.error(Rule::Run, name, failure);
                return Ok(());
            }
        };
        self.not_loaded.entry(lack).or_default().push(name.to_owned());
        Ok(())
    }

    /// Drivers and system libraries load much else, so only the bundle's own requests are judged.
    fn check_origins(&mut self, loaded: &[PathBuf]) {
        let Session { bundle, promise, .. } = self.session;
        let is_bundled = |path: &&PathBuf| {
            dunce::canonicalize(path).is_ok_and(|real| real.starts_with(&bundle.root))
        };
        for path in loaded.iter().filter(|path| !is_bundled(path)) {
            let name = files::name(path);
            for member in &bundle.members {
                let linked = member.binary.needs.iter().map(|need| need.name.clone());
                let mut requests = linked.chain(loader::opened_at_run_time(Os::HOST, &member.name));
                if let Some(request) = requests.find(|request| is_same_file_name(request, &name))
                    && loader::provider(Os::HOST, &request) != Provider::System
                    && !is_from_gpu_stack(&request, promise.runtime)
                {
                    let message = format!(
                        "loads only because this machine has {}; bundle {name} where the loader looks",
                        path.display()
                    );
                    self.report.error(Rule::Run, &member.name, message);
                    break;
                }
            }
        }
    }
}

/// Whether `text` has glibc's message about a missing symbol version of a system library.
fn lacks_system_version(text: &str) -> bool {
    let families = ["GLIBC", "GLIBCXX", "CXXABI", "GCC"];
    families.iter().any(|family| text.contains(&format!("version `{family}_")))
}

/// Whether `phrase` occurs, and not merely as the start of a longer tag or number.
fn has_phrase(text: &str, phrase: &str) -> bool {
    let goes_on = |rest: &str| rest.starts_with(|next: char| next.is_alphanumeric() || next == '-');
    text.match_indices(phrase).any(|(start, _)| !goes_on(&text[start + phrase.len()..]))
}
