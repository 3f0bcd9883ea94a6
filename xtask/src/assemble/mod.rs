//! Turns gated bundles into a release folder.
