//! The environment variables that change how cargo compiles.

use std::collections::BTreeMap;

pub fn is_build_variable(name: &str) -> bool {
    name.starts_with("CARGO_PROFILE_")
        || name == "RUSTFLAGS"
        || name.starts_with("CARGO_") && name.ends_with("_RUSTFLAGS")
}

pub fn of_this_process() -> BTreeMap<String, String> {
    let variables = std::env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    variables.filter(|(name, _)| is_build_variable(name)).collect()
}
