//! Whether the bundle starts: its programs, its plugins, and where their libraries came from.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::child::Question;
use super::environment::is_from_gpu_stack;
use super::installed::{Member, is_same_file_name};
use super::session::{LOAD_LIMIT, Session, Verdict};
use crate::formats::Stamp;
use crate::host::files;
use crate::loader::{self, Provider};
use crate::model::{Backend, Os, Product};
use crate::report::{Finding, Report, Rule};
use crate::studio;

/// How glibc starts to name a symbol version of the system's that it cannot find.
const SYSTEM_VERSIONS: [&str; 4] =
    ["version `GLIBC_", "version `GLIBCXX_", "version `CXXABI_", "version `GCC_"];

/// Returns the first program, or the library, if it started.
pub fn check<'a>(session: &'a Session, report: &mut Report) -> Result<Option<&'a Member>> {
    let stamp = report.record.as_ref().map(|record| record.stamp.clone());
    let mut startup = Startup { session, report, not_loaded: BTreeMap::new() };
    let mut started = Vec::new();
    for target in session.promise.products() {
        started.push(match session.bundle.entry(target) {
            Some(entry) => startup.start(entry, target, stamp.as_ref())?.then_some(entry),
            None => {
                startup.error(target, "is not in the bundle, or is no file that a loader takes");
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
    let plugins = if first.is_none() && session.promise.product == Product::Programs {
        " and any plugins"
    } else {
        ""
    };
    for (lack, names) in startup.not_loaded {
        report
            .not_checked
            .push(format!("loading {}{plugins}, as this machine {lack}", names.join(", ")));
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
    fn start(&mut self, entry: &Member, target: &str, stamp: Option<&Stamp>) -> Result<bool> {
        let project = &self.session.promise.project;
        for (asked, output, template) in self.ask_all(entry, target)? {
            let output = match output {
                Ok(output) => output,
                Err(failure) => return self.failed(entry, &entry.name, &failure).map(|()| false),
            };
            let expected = match stamp {
                _ if !template.contains('{') => template.to_owned(),
                Some(stamp) => project.fill_with_commit(template, &stamp.tag, &stamp.source_commit),
                None => {
                    let check = format!("the version that {} shows", entry.name);
                    self.report.not_checked.push(format!("{check}: no record says which is right"));
                    continue;
                }
            };
            if !has_phrase(&output, &expected) {
                let shown = output.lines().find(|line| !line.is_empty()).unwrap_or_default();
                let message = format!(
                    "answers {asked} with {shown:?}, and not with `{expected}`; build it again"
                );
                self.error(&entry.name, &message);
            }
        }
        match self.session.ask::<Vec<PathBuf>>(entry, Question::LoadedFiles { plugin: None })? {
            Ok(loaded) => self.check_origins(&loaded),
            Err(failure) => (self.report.not_checked)
                .push(format!("where the libraries of {} come from: {failure}", entry.name)),
        }
        Ok(true)
    }

    /// Each question that the project has for this file, the answer, and what that must contain.
    fn ask_all(
        &self,
        entry: &Member,
        target: &str,
    ) -> Result<Vec<(String, Verdict<String>, &'a str)>> {
        let (session, project) = (self.session, &self.session.promise.project);
        if session.promise.product == Product::Library {
            let (asked, answer, expected) = match &project.version_function {
                Some(name) => {
                    (name.clone(), session.ask(entry, Question::Version(name.clone()))?, "{tag}")
                }
                None => {
                    let loaded = session
                        .ask::<Vec<PathBuf>>(entry, Question::LoadedFiles { plugin: None })?;
                    (String::new(), loaded.map(|_| String::new()), "")
                }
            };
            return Ok(vec![(
                asked,
                answer.map_err(|failure| format!("does not load: {failure}")),
                expected,
            )]);
        }
        let own = project
            .smoke_tests
            .iter()
            .filter(|it| it.program.as_ref().is_none_or(|name| name == target));
        let mut tests: Vec<(Vec<&str>, &str)> = own
            .map(|test| (test.arguments.iter().map(String::as_str).collect(), &*test.prints))
            .collect();
        if tests.is_empty() {
            tests.push((vec!["--help"], ""));
        }
        let limit = if project.studio { studio::HELP_LIMIT } else { LOAD_LIMIT };
        let answers = tests.into_iter().map(|(arguments, expected)| {
            let (outcome, asked) = (
                session.finish(session.command(&entry.path, &arguments), limit)?,
                arguments.join(" "),
            );
            let outcome = outcome.map_err(|failure| format!("with {asked} it {failure}"));
            Ok((asked, outcome.map(|outcome| outcome.stdout + &outcome.stderr), expected))
        });
        answers.collect()
    }

    /// Every machine has a processor, so a library that lists none has not found its backends.
    fn find_device(&mut self, library: &Member) -> Result<()> {
        let name = &library.name;
        match self.session.devices_of(library)? {
            Ok(Some(devices)) if devices.iter().any(|it| it.backend() == Some(Backend::Cpu)) => {}
            Ok(Some(_)) => self.error(
                name,
                "finds no CPU device when another program loads it; build with GGML_BACKEND_DL=OFF",
            ),
            Ok(None) => (self.report.not_checked)
                .push(format!("the devices of {name}, as it has no function that lists them")),
            Err(failure) => self.error(name, &format!("cannot list its devices: {failure}")),
        }
        Ok(())
    }

    fn load_plugin(&mut self, entry: &Member, plugin: &Path) -> Result<()> {
        let question =
            Question::LoadedFiles { plugin: Some(self.session.plugin_path(entry, plugin)?) };
        match self.session.ask::<Vec<PathBuf>>(entry, question)? {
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
        let absent = self.absent_drivers(entry, name)?;
        // Windows does not say which library it missed.
        let missed =
            absent.iter().find(|driver| Os::HOST == Os::Windows || failure.contains(*driver));
        let lack = match missed {
            Some(driver) => format!("has no {driver}"),
            // Whether the bundle may need that version is for the floor rule to say.
            None if SYSTEM_VERSIONS.iter().any(|version| failure.contains(version)) => {
                format!("is older than the bundle ({failure})")
            }
            None => {
                self.error(name, failure);
                return Ok(());
            }
        };
        self.not_loaded.entry(lack).or_default().push(name.to_owned());
        Ok(())
    }

    fn absent_drivers(&self, entry: &Member, name: &str) -> Result<Vec<String>> {
        let Session { bundle, promise, .. } = self.session;
        let closure = bundle.member(name).map(|member| bundle.closure(member)).unwrap_or_default();
        let needs = closure.iter().flat_map(|member| &member.binary.needs);
        let drivers =
            needs.map(|need| need.name.clone()).filter(|it| is_from_gpu_stack(it, promise.runtime));
        Ok(self.session.ask(entry, Question::Absent(drivers.collect()))?.unwrap_or_default())
    }

    /// Drivers and system libraries load much else, so only the bundle's own requests are judged.
    fn check_origins(&mut self, loaded: &[PathBuf]) {
        let Session { bundle, promise, .. } = self.session;
        let is_bundled = |path: &&PathBuf| {
            dunce::canonicalize(path).is_ok_and(|it| it.starts_with(&bundle.root))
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
                    self.error(&member.name, &message);
                    break;
                }
            }
        }
    }

    /// Each process loads the same libraries, and one finding is enough.
    fn error(&mut self, file: &str, message: &str) {
        let finding = Finding::error(Rule::Run, file, message);
        if !self.report.findings.contains(&finding) {
            self.report.findings.push(finding);
        }
    }
}

/// Whether `phrase` occurs, and not merely as the start of a longer tag or number.
fn has_phrase(text: &str, phrase: &str) -> bool {
    let goes_on = |rest: &str| rest.starts_with(|next: char| next.is_alphanumeric() || next == '-');
    text.match_indices(phrase).any(|(start, _)| !goes_on(&text[start + phrase.len()..]))
}
