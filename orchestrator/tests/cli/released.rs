//! What the first release wrote, and the shim that it copied into projects.
