//! `build-leg` with real CMake and this machine's compiler, on the tiny project.

mod bundle;

mod downloads;
#[cfg(unix)]
mod explanations;
mod failures;
mod library;
mod licences;
mod paths;
mod projects;
mod readback;
mod reruns;
mod timings;
