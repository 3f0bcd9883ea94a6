//! `assemble`.
