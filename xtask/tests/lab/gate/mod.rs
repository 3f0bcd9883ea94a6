//! Each rule meets a real binary with that one fault, and its clean twin.

mod archives;
mod damage;
mod elf;
pub mod gpu_code;
mod hosts;
mod kernel_data;
mod layouts;
mod macho;
mod ours;
mod packages;
mod pe;
mod plugins;
mod processors;
mod processors_defines;
mod processors_emulated;
mod processors_guarded;
mod programs;
mod readers;
mod strangers;
mod tensile;
