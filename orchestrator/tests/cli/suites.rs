//! A user's repository with the specimen suites in it.

use crate::repository::Repository;

const SUITES: [(&str, &str); 3] = [
    ("by_criterion", include_str!("../suites/benches/by_criterion.rs")),
    ("by_divan", include_str!("../suites/benches/by_divan.rs")),
    ("failing", include_str!("../suites/benches/failing.rs")),
];

/// The package `lib`, in a workspace. `more` follows its dev-dependencies.
pub fn with_suites(more: &str) -> Repository {
    let repository = Repository::new("lib");
    repository.write(
        "Cargo.toml",
        "[workspace]\nmembers = [\"lib\"]\nresolver = \"2\"\n\
         [workspace.dependencies]\ncriterion = { version = \"0.5\", features = [\"html_reports\"] }\n",
    );
    let mut manifest =
        format!("[dev-dependencies]\ncriterion.workspace = true\ndivan = \"0.1\"\n{more}\n");
    for (name, source) in SUITES {
        manifest += &format!("[[bench]]\nname = \"{name}\"\nharness = false\n");
        repository.write(&format!("lib/benches/{name}.rs"), source);
    }
    // Not in the file, which is linted with the stand-in's own allocator turned on.
    let allocator =
        "#[global_allocator] static A: divan::AllocProfiler = divan::AllocProfiler::system();";
    repository.edit("lib/benches/by_divan.rs", "fn main()", &format!("{allocator} fn main()"));
    repository.sandbox.package("repo/lib", "mylib", &manifest);
    repository.write("lib/src/lib.rs", include_str!("../suites/src/lib.rs"));
    repository
}

/// A committed package `mylib` with a criterion bench `b`, whose one function has the body `cases`.
/// The library has `spin` besides `library`.
pub fn with_cases(library: &str, cases: &str) -> Repository {
    let repository = Repository::new(".");
    let manifest =
        "[dev-dependencies]\ncriterion = \"0.5\"\n[[bench]]\nname = \"b\"\nharness = false\n";
    repository.sandbox.package("repo", "mylib", manifest);
    repository.write("src/lib.rs", &[include_str!("../suites/src/lib.rs"), library].concat());
    let bench = format!(
        "use mylib::*; fn cases(c: &mut criterion::Criterion) {{ {cases} }}
        criterion::criterion_group!(all, cases); criterion::criterion_main!(all);"
    );
    repository.write("benches/b.rs", &bench);
    repository.commit();
    repository
}
