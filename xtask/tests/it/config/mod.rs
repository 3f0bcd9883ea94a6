//! `targets.toml` and the presets: what is refused, and what is forgiven.

mod forms;
mod inheritance;
mod mistakes;
mod presets;
mod profiles;
mod released;
mod shipped;
