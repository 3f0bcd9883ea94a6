//! Judges a finished bundle.
