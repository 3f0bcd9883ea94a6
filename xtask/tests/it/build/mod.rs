//! `build-leg` with real CMake and this machine's compiler, on the tiny project.

mod bundle;
mod failures;
mod readback;
