//! The machine that the program runs on: its terminal, processes and files.

pub mod actions;
pub mod console;
pub mod digest;
pub mod files;
pub mod partial;
pub mod process;
pub mod table;
pub mod text;
pub mod unpack;
pub mod usage;
