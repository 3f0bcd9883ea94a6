//! Writes reproducible zips.
