//! Fetches, patches and stamps the source.
