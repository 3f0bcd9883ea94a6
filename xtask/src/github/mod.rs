//! Talks to GitHub.
