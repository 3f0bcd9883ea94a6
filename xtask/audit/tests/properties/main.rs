//! Seeded properties that need no compiler. A failure is shrunk to a small input.

mod archives;
mod damage;
mod gpu_files;
mod samples;
