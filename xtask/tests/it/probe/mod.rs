//! `probe`.
