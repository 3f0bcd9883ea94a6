//! Validates each written leg and resolves its names into a [`Leg`].

use std::collections::BTreeMap;

use toml::Spanned;

use super::diagnostic::Diagnostic;
use super::schema::{LegEntry, TargetsFile};
use super::{Presets, defines, gpu_list, profiles, tables};
use crate::backend::{self, SdkKind};
use crate::host::usage::suggest;
use crate::model::{
    Cache, Ci, Download, Floor, Leg, Os, Product, Project, Promise, Signer, Toolchain, Version,
    is_plain,
};

/// Leaves time to save the compiler cache before GitHub's six-hour limit.
const GPU_TIMEOUT_MINUTES: u32 = 345;
const TIMEOUT_MINUTES: u32 = 90;

pub fn resolve(
    file: &TargetsFile,
    project: &Project,
    presets: &Presets,
) -> Result<Vec<Leg>, Vec<Diagnostic>> {
    let mut diagnostics: Vec<Diagnostic> = tables::faults(file);
    let mut legs = Vec::new();
    for entry in &file.leg {
        match resolve_leg(file, project, presets, entry)
            .and_then(|leg| check_unique(&legs, entry, leg))
        {
            Ok(leg) => legs.push(leg),
            Err(diagnostic) if diagnostics.contains(&diagnostic) => {}
            Err(diagnostic) => diagnostics.push(diagnostic),
        }
    }
    if diagnostics.is_empty() { Ok(legs) } else { Err(diagnostics) }
}

fn check_unique(earlier: &[Leg], entry: &LegEntry, leg: Leg) -> Result<Leg, Diagnostic> {
    if earlier.iter().any(|other| other.id.eq_ignore_ascii_case(&leg.id)) {
        let problem = format!("two legs have the id `{}`", leg.id);
        return Err(Diagnostic::at(&entry.id, problem, "rename one of them"));
    }
    let tag = leg.promise.project.placeholder_tag();
    let mut assets = Vec::from_iter(earlier.iter().flat_map(|other| other.assets(&tag)));
    for asset in leg.assets(&tag) {
        let name = &asset.template;
        if let Some(other) = assets.iter().find(|other| other.template.eq_ignore_ascii_case(name)) {
            let problem = format!("`{}` and `{}` are both named {name}", other.leg, leg.id);
            let remedy = match asset.promise.profile {
                Some(_) => "each profile needs its own name, and the leg's `asset` needs {label}",
                None => "each asset needs its own label",
            };
            return Err(Diagnostic::at(&entry.label, problem, remedy));
        }
        assets.push(asset);
    }
    Ok(leg)
}

fn resolve_leg(
    file: &TargetsFile,
    project: &Project,
    presets: &Presets,
    entry: &LegEntry,
) -> Result<Leg, Diagnostic> {
    let id = plain(&entry.id, entry.id.get_ref().clone())?;
    let backend = *entry.backend.get_ref();
    if !backend.description().systems.contains(&entry.os) {
        let problem = format!("the {backend} backend does not exist on {}", entry.os);
        let others = backend::ALL.iter().filter(|other| other.systems.contains(&entry.os));
        let others: Vec<String> = others.map(|other| other.backend.to_string()).collect();
        return Err(Diagnostic::at(
            &entry.backend,
            problem,
            format!("choose from: {}", others.join(", ")),
        ));
    }
    let toolchain = toolchain(file, entry)?;
    let promise = Promise {
        os: entry.os,
        arch: entry.arch,
        backend,
        product: entry.product,
        gfx: gpu_list::resolve(file, entry, toolchain.as_ref())?,
        floor: floor(file, entry)?,
        runtime: entry.runtime,
        cpu_baseline: entry.cpu_baseline,
        size_budget_mib: entry.size_budget_mib,
        strings: all_named("strings", &file.strings, &entry.strings)?,
        weight_types: entry.weight_types.clone(),
        signed: entry.signer.is_some(),
        profile: None,
        project: super::project::for_leg(project, entry)?,
        not_understood: Vec::new(),
    };
    let release = entry.release.unwrap_or(entry.product == Product::Programs);
    if entry.required && !release {
        let problem = format!("`{id}` is required, but not part of the release");
        return Err(Diagnostic::at(&entry.id, problem, "set release = true, or drop `required`"));
    }
    let (preset, mut cache) = preset(presets, entry, &promise)?;
    let defines = leg_defines(entry, &promise)?;
    cache.extend(defines.clone());
    Ok(Leg {
        id,
        label: label(entry, toolchain.as_ref())?,
        required: entry.required,
        release,
        preset,
        linked: entry.linked,
        defines,
        compiler: cache.remove("CMAKE_CXX_COMPILER"),
        fixes: all_named("fixes", &file.fixes, &entry.fixes)?,
        downloads: downloads(file, entry)?,
        extras: entry.extras.iter().map(glob).collect::<Result<_, _>>()?,
        signer: signer(file, entry)?,
        profile_targets: profiles::resolve(file, entry, &promise)?,
        ci: ci(entry)?,
        promise,
        toolchain,
    })
}

fn named<'a, T>(
    table: &str,
    entries: &'a BTreeMap<String, T>,
    name: &Spanned<String>,
) -> Result<&'a T, Diagnostic> {
    entries.get(name.get_ref()).ok_or_else(|| {
        let problem = format!("[{table}] has no `{}`", name.get_ref());
        Diagnostic::at(name, problem, suggest(name.get_ref(), entries.keys()))
    })
}

fn all_named<T: Clone>(
    table: &str,
    entries: &BTreeMap<String, Spanned<T>>,
    names: &[Spanned<String>],
) -> Result<Vec<T>, Diagnostic> {
    names.iter().map(|name| Ok(named(table, entries, name)?.get_ref().clone())).collect()
}

fn downloads(file: &TargetsFile, entry: &LegEntry) -> Result<Vec<Download>, Diagnostic> {
    let downloads = all_named("downloads", &file.downloads, &entry.downloads)?;
    let with_name = |(download, name): (Download, &Spanned<String>)| {
        Ok(Download { name: plain(name, name.get_ref().clone())?, ..download })
    };
    downloads.into_iter().zip(&entry.downloads).map(with_name).collect()
}

fn signer(file: &TargetsFile, entry: &LegEntry) -> Result<Option<Signer>, Diagnostic> {
    let Some(name) = &entry.signer else { return Ok(None) };
    if entry.os != Os::Windows {
        let remedy = format!("`{}` is not for Windows; remove `signer`", entry.id.get_ref());
        return Err(Diagnostic::at(name, "only Windows files can be signed", remedy));
    }
    Ok(Some(named("signers", &file.signers, name)?.get_ref().clone()))
}

fn plain(written: &Spanned<String>, text: String) -> Result<String, Diagnostic> {
    if is_plain(&text) {
        return Ok(text);
    }
    let problem = format!("`{text}` cannot be part of a file name");
    Err(Diagnostic::at(written, problem, "use letters, digits, `.`, `-` and `_`"))
}

fn glob(pattern: &Spanned<String>) -> Result<String, Diagnostic> {
    match globset::Glob::new(pattern.get_ref()) {
        Ok(_) => Ok(pattern.get_ref().clone()),
        Err(error) => Err(Diagnostic::at(pattern, "this is not a glob", error.kind().to_string())),
    }
}

fn toolchain(file: &TargetsFile, entry: &LegEntry) -> Result<Option<Toolchain>, Diagnostic> {
    let backend = *entry.backend.get_ref();
    let installer = SdkKind::of(backend).and_then(|kind| kind.installer.as_ref());
    let Some(name) = &entry.toolchain else {
        if installer.is_none() || !SdkKind::of(backend).is_some_and(SdkKind::is_required) {
            return Ok(None);
        }
        let remedy = "add toolchain = \"...\", naming an entry of [toolchains]";
        return Err(Diagnostic::at(
            &entry.backend,
            format!("a {backend} leg needs an SDK"),
            remedy,
        ));
    };
    let sdk = named("toolchains", &file.toolchains, name)?;
    if *sdk.backend.get_ref() != backend {
        let problem = format!("`{}` is a {} toolchain", name.get_ref(), sdk.backend.get_ref());
        return Err(Diagnostic::at(name, problem, format!("this is a {backend} leg")));
    }
    let version = plain(&sdk.version, sdk.version.get_ref().clone())?;
    if Version::release_of(&version).is_none() {
        let remedy = "write it as the vendor does, such as \"7.14.0\"";
        return Err(Diagnostic::at(&sdk.version, format!("`{version}` is not a version"), remedy));
    }
    let installer = installer.ok_or_else(|| {
        Diagnostic::at(&sdk.backend, format!("{backend} has no SDK to install"), "remove it")
    })?;
    let index = sdk.index.as_deref().unwrap_or((installer.index)(&version));
    Ok(Some(Toolchain {
        version,
        index: index.trim_end_matches('/').to_owned(),
        sha256: sdk.sha256.get(&entry.os).cloned(),
    }))
}

fn label(entry: &LegEntry, toolchain: Option<&Toolchain>) -> Result<String, Diagnostic> {
    let mut label = entry.label.get_ref().clone();
    if let Some(Toolchain { version, .. }) = toolchain {
        let major = version.split('.').next().unwrap_or(version);
        label = label.replace("{version}", version).replace("{major}", major);
    }
    plain(&entry.label, label)
}

fn floor(file: &TargetsFile, entry: &LegEntry) -> Result<Floor, Diagnostic> {
    let floor = named("floors", &file.floors, &entry.floor)?;
    let (key, limit) = match entry.os {
        Os::Linux => ("glibc", &floor.glibc),
        Os::Windows => ("windows", &floor.windows),
        Os::Macos => ("macos", &floor.macos),
    };
    if limit.is_none() {
        let problem =
            format!("the floor `{}` sets no limit for {}", entry.floor.get_ref(), entry.os);
        return Err(Diagnostic::at(&entry.floor, problem, format!("name one that has `{key}`")));
    }
    Ok(floor.clone())
}

/// The name and the variables of the leg's preset.
fn preset(
    presets: &Presets,
    entry: &LegEntry,
    promise: &Promise,
) -> Result<(String, Cache), Diagnostic> {
    let (name, span) = match &entry.preset {
        Some(name) => (name.get_ref().clone(), name.span()),
        None => (format!("{}-{}-{}", promise.os, promise.arch, promise.backend), entry.id.span()),
    };
    let fail = |remedy: String| {
        let problem = format!("the preset `{name}` does not suit `{}`", entry.id.get_ref());
        Diagnostic::new(span.clone(), problem, remedy)
    };
    let mut cache = Cache::new();
    presets.lay_over(&mut cache, &name).map_err(|error| fail(error.to_string()))?;
    if promise.product == Product::Library {
        presets.lay_over(&mut cache, "library").map_err(|error| fail(error.to_string()))?;
    }
    for needed in promise.switches(promise.backend).into_iter().chain(["CMAKE_BUILD_TYPE"]) {
        cache.entry(needed.to_owned()).or_default();
    }
    for (variable, value) in &cache {
        if let Some(reason) = defines::contradiction(promise, variable, value) {
            return Err(fail(format!("it has {variable}=\"{value}\": {reason}")));
        }
    }
    Ok((name, cache))
}

fn leg_defines(entry: &LegEntry, promise: &Promise) -> Result<Cache, Diagnostic> {
    let checked = entry.defines.iter().map(|(name, define)| {
        let value = define.get_ref().to_cmake();
        match defines::contradiction(promise, name, &value) {
            None => Ok((name.clone(), value)),
            Some(reason) => {
                let problem = format!("{name}={value} contradicts `{}`", entry.id.get_ref());
                Err(Diagnostic::at(define, problem, reason))
            }
        }
    });
    checked.collect()
}

fn ci(entry: &LegEntry) -> Result<Ci, Diagnostic> {
    if let Some(shards) = &entry.shards
        && !(1..=Ci::MOST_SHARDS).contains(shards.get_ref())
    {
        let remedy = format!("give 1 to {}", Ci::MOST_SHARDS);
        return Err(Diagnostic::at(shards, "this is not a usable number of shards", remedy));
    }
    let slow = entry.backend.get_ref().compiles_per_gpu();
    Ok(Ci {
        runner: entry.runner.clone(),
        container: entry.container.clone(),
        timeout_minutes: (entry.timeout_minutes).unwrap_or(if slow {
            GPU_TIMEOUT_MINUTES
        } else {
            TIMEOUT_MINUTES
        }),
        shards: entry.shards.as_ref().map_or(1, |shards| *shards.get_ref()),
        pull_request: entry.pull_request,
        probe_runner: entry.probe_runner.clone(),
    })
}
