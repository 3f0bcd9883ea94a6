//! Uploads a release folder.
