//! How many builds `bisect` needs to find planted steps.

use crate::repository::Repository;

pub fn measure() {
    crate::table(&["64 commits, steps at", "found at", "builds"]);
    for planted in [&[37][..], &[9, 50]] {
        let repository = Repository::with_library(".");
        let commit = |number: u64| {
            let steps = planted.iter().filter(|step| **step <= number).count() as u64;
            // Every commit changes the code, by far less than the threshold.
            repository.set_work(1_000_000 + 50_000 * steps + number, 7);
            repository.commit();
            repository.git(&["rev-parse", "HEAD"]).trim().to_owned()
        };
        let commits = Vec::from_iter((0..=64).map(commit));
        let found = repository.run("bisect HEAD~64 --format json").report();
        let steps = found.list("steps").iter();
        let numbers = steps.filter_map(|step| commits.iter().position(|id| step["commit"] == **id));
        println!("| {planted:?} | {:?} | {} |", Vec::from_iter(numbers), found.at("builds"));
    }
}
