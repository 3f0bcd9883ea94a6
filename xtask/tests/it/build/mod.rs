//! `build-leg` with real CMake and this machine's compiler, on the tiny project.

mod bundle;
mod downloads;
mod failures;
mod library;
mod licences;
mod projects;
mod readback;
