//! Finds libraries as each system's loader does.
