//! Every command's JSON against the published schema.
