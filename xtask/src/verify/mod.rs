//! Checks a published release.
