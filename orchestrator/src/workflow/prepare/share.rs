//! Narrows a command to its share of the benchmarks: one job's of a CI matrix, or those with budgets.

use std::collections::HashSet;
use std::str::FromStr;

use twinprof_model::system::digest::Hasher;

/// One of several parts. A benchmark's part depends on its name alone, so it stays the same as
/// others come and go.
#[derive(Clone, Copy)]
pub struct Partition {
    number: u64,
    count: u64,
}

#[derive(Clone, Default)]
pub struct Share {
    pub partition: Option<Partition>,
    /// The names of the budgets, if only cases that have one are wanted.
    pub budgeted: Option<HashSet<String>>,
}

impl FromStr for Partition {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let (number, count) = text.split_once('/')?;
            Some(Self { number: number.parse().ok()?, count: count.parse().ok()? })
        };
        let is_valid = |part: &Self| (1..=part.count).contains(&part.number);
        parse()
            .filter(is_valid)
            .ok_or("give a part from 1 on, and the number of parts, such as 2/4")
    }
}

impl Share {
    /// `name` is a budget's: a workload's name, or a bench's and then its case's.
    pub fn has(&self, name: &str) -> bool {
        self.budgeted.as_ref().is_none_or(|names| names.contains(name))
            && self.partition.is_none_or(|Partition { number, count }| {
                // Names that differ in their last letter have alike hashes, unless those are mixed again.
                let hash = Hasher::new().add(name.as_bytes()).hash;
                (Hasher::new().add(&hash.to_le_bytes()).hash >> 32) % count + 1 == number
            })
    }

    pub fn has_case(&self, bench: &str, case: &str) -> bool {
        self.has(&format!("{bench} {case}"))
    }

    /// Returns how many jobs share the chance of a false verdict.
    pub fn jobs(&self) -> u64 {
        self.partition.map_or(1, |partition| partition.count)
    }

    /// Says that a partition has nothing to do, which is no failure.
    pub fn why_empty(&self) -> Option<String> {
        let Partition { number, count } = self.partition?;
        Some(format!("Part {number} of {count} has no case, so there is nothing to measure in it."))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_case_is_in_one_part_and_the_parts_are_about_as_large() {
        let parts = [1, 2, 3, 4]
            .map(|number| Share { partition: format!("{number}/4").parse().ok(), budgeted: None });
        let mut sizes = [0; 4];
        for case in (0..2000).map(|size| format!("sort/{}", 4 * size)) {
            let holders: Vec<usize> =
                (0..4).filter(|index| parts[*index].has_case("b", &case)).collect();
            assert_eq!(holders.len(), 1);
            sizes[holders[0]] += 1;
        }
        assert!(sizes.iter().all(|size| (430..570).contains(size)), "{sizes:?}");
        assert!(["0/4", "5/4", "1", "a/b"].iter().all(|text| text.parse::<Partition>().is_err()));
    }
}
