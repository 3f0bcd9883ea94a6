//! Runs a Linux bundle under emulation, on its oldest processor and a few later ones. This finds
//! what reading its instructions cannot, such as a test of the wrong feature or a wrong score.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::child::Question;
use super::emulator::{self, Emulator, Model};
use super::installed::Member;
use super::session::{LOAD_LIMIT, Session, Verdict};
use crate::binary::instructions::Processor;
use crate::host::files;
use crate::model::{CpuBaseline, Product};
use crate::report::{Report, Rule};

const CRASH_REMEDY: &str = "build with GGML_NATIVE=OFF and no -march";

/// The session's first program, or its library, has started on this machine.
pub fn check(mut session: Session, report: &mut Report) -> Result<()> {
    let Some(emulator) = Emulator::find(&session)? else {
        let check = "running it on older processors: install qemu-user for that";
        report.not_checked.push(check.to_owned());
        return Ok(());
    };
    let program = session.entry().filter(|_| session.promise.product == Product::Programs);
    let mut plugins = program.map(|program| session.bundle.plugins(program)).unwrap_or_default();
    plugins.retain(|plugin| files::name(plugin).starts_with("libggml-cpu"));
    let mut variants = Vec::from_iter(plugins.iter().filter_map(|plugin| variant(plugin)));
    let has_variants = !variants.is_empty();
    let (models, floor) =
        emulator::models(if has_variants { CpuBaseline::V1 } else { session.promise.cpu_baseline });
    let mut passed = Vec::new();
    let mut has_computed = false;
    // Without variants, a later processor runs the same code as the oldest.
    for index in floor..if has_variants { models.len() } else { floor + 1 } {
        let name = models[index].name;
        let Some(launcher) = emulator.launcher(&models[index]) else {
            report.not_checked.push(format!("running it on {name}: that needs qemu 7.2 or later"));
            continue;
        };
        session.launcher = launcher;
        match run(&session, &plugins, &models[..=index], index == floor)? {
            Ok(backend) => {
                has_computed |= backend.is_some();
                passed.push(backend.map_or(name.to_owned(), |file| format!("{name} ({file})")));
            }
            Err(_) if !system_runs(&session)? => {
                let reason = "this system's own programs fail there under qemu";
                report.not_checked.push(format!("running it on {name}: {reason}"));
            }
            Err((file, failure)) => {
                let message = format!("on {name}, emulated by qemu, {failure}");
                report.error(Rule::CpuBaseline, &file, message);
                return Ok(());
            }
        }
    }
    let passed = passed.join(", ");
    if has_computed {
        report.notes.push(format!("under qemu it starts and multiplies correctly on {passed}"));
    } else if !passed.is_empty() {
        report.notes.push(format!("under qemu it starts on {passed}"));
        let reason = "it does not export ggml's functions";
        report.not_checked.push(format!("computing on older processors: {reason}"));
    }
    variants.retain(|name| !models.iter().any(|model| model.variants.contains(&name.as_str())));
    if !variants.is_empty() {
        let others = variants.join(", ");
        let reason = "their processors are not emulated";
        report.not_checked.push(format!("computing with the CPU variants {others}: {reason}"));
    }
    Ok(())
}

/// A file of the bundle, and how it failed.
type Failure = (String, String);

/// Runs on the last of `models`. Returns the file that computed, if ggml could be asked.
fn run(
    session: &Session,
    plugins: &[PathBuf],
    models: &[Model],
    is_floor: bool,
) -> Result<Result<Option<String>, Failure>> {
    let promise = &session.promise;
    // The other programs share the first one's plugins, so only the oldest processor runs them.
    let count = match promise.product {
        Product::Library => 0,
        Product::Programs if is_floor => usize::MAX,
        Product::Programs => 1,
    };
    for target in promise.products().iter().take(count) {
        let Some(program) = session.bundle.entry(target) else { continue };
        let (arguments, _) = &promise.project.smoke_tests_of(target)[0];
        let command = session.command(&program.path, arguments);
        if let Err(failure) = session.finish(command, LOAD_LIMIT)? {
            return Ok(Err((program.name.clone(), format!("it {failure}; {CRASH_REMEDY}"))));
        }
    }
    let entry = session.entry().context("the bundle has no program")?;
    let fault = |failure| (entry.name.clone(), failure);
    Ok(match compute(session, entry, plugins)? {
        Err(failure) => Err(fault(format!("its ggml fails: {failure}; {CRASH_REMEDY}"))),
        Ok(None) => Ok(None),
        Ok(Some(file)) => match wrong_choice(&file, plugins, models) {
            Some(failure) => Err(fault(failure)),
            None => Ok(Some(files::name(&file))),
        },
    })
}

fn compute(
    session: &Session,
    entry: &Member,
    plugins: &[PathBuf],
) -> Result<Verdict<Option<PathBuf>>> {
    let loaded = session.bundle.closure(entry);
    // This question is also what starts a library, so a library is always asked.
    if session.promise.product == Product::Programs
        && !loaded.iter().any(|member| member.binary.exports("ggml_backend_graph_compute"))
    {
        return Ok(Ok(None));
    }
    // ggml loads every plugin in a folder, and a GPU's runtime is slow under emulation.
    let folder = session.folder().join("CPU plugins");
    for plugin in plugins {
        files::copy(plugin, &folder.join(files::name(plugin)))?;
    }
    let folder = (!plugins.is_empty()).then_some(folder);
    let plugins = session.plugin_paths(entry, plugins)?;
    session.ask(entry, Question::Multiply { plugins, folder, device: "CPU".to_owned() })
}

fn wrong_choice(chosen: &Path, plugins: &[PathBuf], models: &[Model]) -> Option<String> {
    let is_shipped =
        |name: &&&str| plugins.iter().any(|plugin| variant(plugin).as_deref() == Some(name));
    let best = models.iter().flat_map(|model| model.variants).rfind(is_shipped)?;
    // A variant that this tool does not know may well be the better one.
    let is_unknown = variant(chosen).is_some_and(|name| Processor::of_variant(&name).is_none());
    (variant(chosen).as_deref() != Some(best) && !is_unknown).then(|| {
        format!(
            "ggml chooses {} and not libggml-cpu-{best}.so; ship each variant under its own name",
            files::name(chosen)
        )
    })
}

/// Some distributions need a later processor themselves, which is no fault of the bundle's.
fn system_runs(session: &Session) -> Result<bool> {
    let outcome = session.finish(session.command("/bin/sh", &["-c", ":"]), LOAD_LIMIT)?;
    Ok(outcome.is_ok_and(|outcome| outcome.succeeded()))
}

fn variant(plugin: &Path) -> Option<String> {
    Some(files::name(plugin).strip_prefix("libggml-cpu-")?.strip_suffix(".so")?.to_owned())
}
