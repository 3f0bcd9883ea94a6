//! Recognises a build that failed only because its source cannot have the backends as plugins.

/// How CMake fails for Windows on Arm, unless ggml is patched as the Unsloth mirror's is.
const NO_CPU_VARIANTS: &str = "Unsupported ARM target OS";
/// How the linkers of GCC, LLVM, Apple and MSVC, and the gate, report a function that no library has.
const UNDEFINED: [&str; 4] =
    ["undefined reference", "undefined symbol", "unresolved external", "in none of its libraries"];

/// A source that calls into a backend directly cannot link once that backend is a plugin.
pub fn were_refused(error: &anyhow::Error) -> bool {
    let text = format!("{error:#}");
    let lower_case = text.to_lowercase();
    let lacks_a_function = UNDEFINED.iter().any(|words| lower_case.contains(words));
    text.contains(NO_CPU_VARIANTS) || (lacks_a_function && text.contains("ggml_"))
}
