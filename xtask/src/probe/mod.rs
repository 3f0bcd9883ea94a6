//! Asks a real GPU what a bundle computes on it.
