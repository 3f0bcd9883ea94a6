//! Compares what CMake configured with what the leg asked for, before anything is compiled.

use std::path::Path;

use super::Reply;
use crate::backend::{Sdk, SdkKind, lacking_extensions};
use crate::model::{Backend, Invocation, Leg, Product, Severity, StringRule, is_on};

/// Switches that we turn off. An older source lacks both the switch and the feature behind it.
const ABSENT_FROM_OLDER_SOURCES: &[&str] = &["GGML_CUDA_NCCL"];

/// `output` is what the configure run printed.
pub fn faults(
    leg: &Leg,
    invocation: &Invocation,
    sdk: Option<&Sdk>,
    reply: &Reply,
    output: &[String],
) -> Vec<String> {
    let mut faults = Vec::new();
    if reply.build_type != "Release" {
        faults.push(format!("the build type is \"{}\", not Release", reply.build_type));
    }
    faults.extend(ignored_flags(leg, invocation, output));
    faults.extend(overridden_flags(invocation, reply));
    faults.extend(missing_products(leg, reply));
    faults.extend(backend_faults(leg, invocation, reply));
    faults.extend(failed_shader_probes(leg, output));
    faults.extend(sdk.into_iter().flat_map(|sdk| strays(sdk, reply)));
    faults
}

fn ignored_flags(leg: &Leg, invocation: &Invocation, output: &[String]) -> Vec<String> {
    let is_needed = |name: &&str| match invocation.cache.get(*name) {
        None => false,
        Some(value) if ABSENT_FROM_OLDER_SOURCES.contains(name) => is_on(value),
        // An older source lacks the option that takes `{is_dev}`, and loses nothing by that.
        Some(_) => leg.promise.project.defines.get(*name).is_none_or(|value| value != "{is_dev}"),
    };
    let warning = output.iter().skip_while(|line| !line.contains("variables were not used"));
    let names = warning.map(|line| line.trim()).filter(is_needed);
    let describe =
        |name| format!("{name} was ignored: this source has no such option, or it is misspelt");
    names.map(describe).collect()
}

fn overridden_flags(invocation: &Invocation, reply: &Reply) -> Vec<String> {
    let overridden = invocation.cache.iter().filter_map(|(name, asked)| {
        let actual = reply.cache.get(name).map_or("", String::as_str);
        // CMake turns a compiler's name into its path.
        let is_kept = actual == asked || name.ends_with("_COMPILER");
        (!is_kept)
            .then(|| format!("{name} is \"{actual}\", not \"{asked}\": the source overrides it"))
    });
    overridden.collect()
}

fn missing_products(leg: &Leg, reply: &Reply) -> Vec<String> {
    let remedy = match leg.promise.product {
        Product::Programs => "; a source without the programs builds only with --library",
        Product::Library => "",
    };
    let missing = leg.promise.products().iter().filter(|name| reply.target(name).is_none());
    missing.map(|name| format!("there is no target {name}{remedy}")).collect()
}

fn backend_faults(leg: &Leg, invocation: &Invocation, reply: &Reply) -> Vec<String> {
    let backend = leg.promise.backend;
    let mut faults = Vec::new();
    for switch in leg.promise.switches(backend) {
        if !reply.cache.get(switch).is_some_and(|value| is_on(value)) {
            faults.push(format!("{switch} is not on, so the bundle would run on the CPU"));
        }
    }
    // The CPU backend of a plugin build is a family: ggml-cpu-x64, ggml-cpu-haswell and so on.
    let targets_of = |backend: Backend| {
        reply.targets.iter().filter(move |target| target.name.starts_with(backend.ggml_target()))
    };
    let name = backend.ggml_target();
    if targets_of(backend).next().is_none() {
        faults.push(format!("there is no target {name}, so no {backend} code would be compiled"));
    } else if invocation.has_plugins() && !targets_of(backend).any(|target| target.is_plugin) {
        faults.push(format!("{name} is not a plugin, though GGML_BACKEND_DL is on"));
    } else if !invocation.has_plugins()
        && let Some(define) = backend.description().ggml.define
        && !reply.target("ggml").is_some_and(|ggml| ggml.defines.iter().any(|name| name == define))
    {
        faults.push(format!("ggml is compiled without {define}, so it would never use {name}"));
    }
    for other in crate::backend::gpu_backends()
        .map(|description| description.backend)
        .filter(|&other| other != backend)
    {
        if targets_of(other).next().is_some() {
            faults.push(format!("the source turned on {other} in a {backend} leg"));
        }
    }
    faults
}

/// A shader extension that the leg does not require only limits the bundle.
pub fn left_out(leg: &Leg, output: &[String]) -> Vec<String> {
    let mut optional = lacking_extensions(output);
    optional.retain(|extension| rule_that_needs(leg, extension).is_none());
    let describe = |extension| format!("glslc lacks {extension}, so its shaders are left out");
    optional.into_iter().map(describe).collect()
}

fn failed_shader_probes(leg: &Leg, output: &[String]) -> Vec<String> {
    let faults = lacking_extensions(output).into_iter().filter_map(|extension| {
        let reason = &rule_that_needs(leg, extension)?.reason;
        Some(format!("glslc lacks {extension}, so {reason}; use a newer Vulkan SDK"))
    });
    faults.collect()
}

fn rule_that_needs<'a>(leg: &'a Leg, extension: &str) -> Option<&'a StringRule> {
    leg.promise.strings.iter().find(|rule| {
        rule.severity == Severity::Error && rule.glsl_extension.as_deref() == Some(extension)
    })
}

fn strays(sdk: &Sdk, reply: &Reply) -> Vec<String> {
    let real = |path: &Path| dunce::canonicalize(path).ok();
    let trees: Vec<_> = sdk.trees.iter().filter_map(|tree| real(tree)).collect();
    let entries = SdkKind::of(sdk.backend).into_iter().flat_map(|kind| kind.cache_entries);
    let strays = entries.filter_map(|&name| {
        let found = real(Path::new(reply.cache.get(name)?))?;
        (!trees.iter().any(|tree| found.starts_with(tree))).then(|| {
            format!(
                "{name} is {}, outside {}: another SDK leaked in",
                found.display(),
                sdk.description()
            )
        })
    });
    strays.collect()
}
