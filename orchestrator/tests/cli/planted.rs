//! A repository with a case for each kind of finding. The benchmarks use this too.

use crate::repository::Repository;

/// The kinds that Rust alone can show. Each has a function of its name, with `_` for `-`.
pub const KINDS: [&str; 13] = [
    "regrowth",
    "temporary",
    "clone",
    "formatting",
    "hashing",
    "utf8",
    "search",
    "bounds-checks",
    "division",
    "not-inlined",
    "scalar-loop",
    "large-move",
    "page-faults",
];

/// Its cases call `planted`, or `twins` once `mend` has made every suggested change.
pub fn repository() -> Repository {
    let repository = Repository::new(".");
    repository.sandbox.package("repo", "waste", "");
    repository.write("src/lib.rs", include_str!("../specimens/src/waste/mod.rs"));
    repository.write("src/planted.rs", include_str!("../specimens/src/waste/planted.rs"));
    let case = |kind: &str| {
        let name = kind.replace('-', "_");
        format!(
            "#[bench] fn {name}(b: &mut test::Bencher) {{
            let input = waste::Input::default();
            b.iter(|| waste::planted::{name}(test::black_box(&input)));
        }}\n"
        )
    };
    repository.write("src/twins.rs", "");
    repository.write(
        "benches/kinds.rs",
        &format!("#![feature(test)]\nextern crate test;\n{}", KINDS.map(case).concat()),
    );
    repository.commit();
    repository
}

pub fn mend(repository: &Repository) {
    repository.write("src/planted.rs", include_str!("../specimens/src/waste/twins.rs"));
}
