//! Each rule meets a real binary with that one fault, and its clean twin.

mod archives;
mod damage;
mod elf;
pub mod gpu_code;
mod kernel_data;
mod layouts;
mod macho;
mod packages;
mod pe;
mod plugins;
mod processors;
mod programs;
mod processors_defines;
mod processors_emulated;
mod processors_guarded;
mod readers;
mod tensile;
