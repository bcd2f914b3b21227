//! What to change: each finding is a known kind of waste at a line of the library, with the share of
//! the time that it covers.

mod evidence;
mod hot_loops;
mod kinds;
mod observed;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};
use twinprof_model::profile::{BackendName, Caveat};

use super::caveats;
use evidence::Evidence;
use observed::Covered;
pub use observed::{Observed, Site};

/// A finding that covers less of the time than this is left out.
const LEAST_SHARE: f64 = 0.02;
/// With few samples and no counts, only a finding this large is more than chance.
const LEAST_OF_FEW_SAMPLES: f64 = 0.25;
const HOTTEST_LINES: usize = 5;

/// One kind of waste. To add one, write a file in `kinds` and list it there.
trait Kind: Sync {
    /// The stable name that JSON carries.
    fn name(&self) -> &'static str;

    fn claims(&self, evidence: &Evidence) -> Vec<Claim>;
}

/// What a kind finds in one function of one benchmark, on one back end.
struct Claim {
    covered: Covered,
    title: &'static str,
    evidence: String,
    change: &'static str,
}

#[derive(Clone)]
pub struct Finding {
    pub kind: &'static str,
    pub title: &'static str,
    pub site: Site,
    pub change: &'static str,
    /// Where it was seen, with the largest share first.
    pub sightings: Vec<Sighting>,
    /// The text of its line. Whoever may read files fills it in.
    pub source: Option<String>,
}

#[derive(Clone)]
pub struct Sighting {
    pub case: Option<String>,
    pub backend: BackendName,
    /// `None` where there are too few samples.
    pub share: Option<f64>,
    /// The share of the time, or else of the instructions, by which findings are ranked.
    weight: f64,
    /// Its place in the advice's coverage. Two suites may each have a case of one name.
    run: usize,
    pub evidence: String,
}

/// What one benchmark spends on one back end.
pub struct Coverage {
    pub case: Option<String>,
    pub backend: BackendName,
    pub is_counted: bool,
    /// The share of its time that no finding covers, if there are enough samples.
    pub unexplained: Option<f64>,
    /// The library's costliest lines, each with its share.
    pub hottest: Vec<(Site, f64)>,
}

/// The answer of `why`.
#[derive(Default)]
pub struct Advice {
    pub namespace: Vec<String>,
    /// The largest share comes first.
    pub findings: Vec<Finding>,
    pub coverage: Vec<Coverage>,
    /// The text that a function's name must hold, and how many findings are in other functions.
    pub filter: Option<(String, usize)>,
    /// How many findings `--top` cut.
    pub left_out: usize,
    pub caveats: Vec<Caveat>,
}

/// Returns the claims that cover at least the share `least`, each with its kind and its line. Each moment
/// goes to the first kind that claims it.
fn settle_claims(evidence: &Evidence, least: f64) -> Vec<(&'static str, Site, Claim)> {
    let (mut taken, mut settled) = (HashSet::new(), Vec::new());
    for kind in kinds::ALL {
        let mut claims = kind.claims(evidence);
        claims.sort_by_key(|claim| std::cmp::Reverse(claim.covered.value()));
        for mut claim in claims {
            claim.covered.stacks.retain(|stack, _| !taken.contains(stack));
            let weight = evidence.share_of(claim.covered.value());
            let Some(site) = claim.covered.site().filter(|_| weight >= least) else { continue };
            evidence.widen(&mut claim.covered);
            claim.covered.stacks.retain(|stack, _| taken.insert(*stack));
            settled.push((kind.name(), site, claim));
        }
    }
    // This comes last, since a line of few instructions may be waste of its own, as a division is.
    for (_, site, claim) in &mut settled {
        let waiting = evidence.waiting_for(&site.function, &claim.covered).into_iter();
        claim.covered.stacks.extend(waiting.filter(|(stack, _)| taken.insert(*stack)));
    }
    settled
}

impl Advice {
    /// Adds what one benchmark shows on one back end.
    pub fn add(&mut self, observed: &Observed) {
        let evidence = Evidence::new(observed);
        self.namespace.clone_from(&evidence.timed.namespace.modules);
        let (case, backend) = (observed.case.map(str::to_owned), evidence.backend);
        let least = if evidence.is_sampled || observed.counted.is_some() {
            LEAST_SHARE
        } else {
            LEAST_OF_FEW_SAMPLES
        };
        let mut explained = 0.0;
        for (kind, site, claim) in settle_claims(&evidence, least) {
            let weight = evidence.share_of(claim.covered.value());
            explained += weight;
            let sighting = Sighting {
                case: case.clone(),
                backend,
                share: evidence.is_sampled.then_some(weight),
                weight,
                run: self.coverage.len(),
                evidence: claim.evidence,
            };
            let (title, change, sightings) = (claim.title, claim.change, vec![sighting]);
            self.merge(Finding { kind, title, site, change, sightings, source: None });
        }
        self.findings.sort_by(|a, b| b.weight().total_cmp(&a.weight()));
        let idle = caveats::of_namespace(&evidence.timed).into_iter();
        self.caveats.extend(idle.map(|caveat| caveat.about(observed.case.unwrap_or(backend.0))));
        let mut hottest: Vec<_> =
            evidence.by_line().into_iter().filter(|_| evidence.is_sampled).collect();
        hottest.sort_by(|(_, a), (_, b)| b.total_cmp(a));
        hottest.truncate(HOTTEST_LINES);
        let unexplained = evidence.is_sampled.then(|| (1.0_f64 - explained).max(0.0));
        self.coverage.push(Coverage {
            case,
            backend,
            is_counted: observed.counted.is_some(),
            unexplained,
            hottest,
        });
    }

    /// One claim in one function is one thing to change, and its strongest sighting gives the line.
    fn merge(&mut self, mut new: Finding) {
        let is_same = |known: &&mut Finding| {
            (known.title, &known.site.function, &known.site.file)
                == (new.title, &new.site.function, &new.site.file)
        };
        let Some(known) = self.findings.iter_mut().find(is_same) else {
            return self.findings.push(new);
        };
        if new.weight() > known.weight() {
            std::mem::swap(known, &mut new);
        }
        for sighting in new.sightings {
            // Two loops of one function are two claims on one run.
            match known.sightings.iter_mut().find(|known| known.run == sighting.run) {
                Some(same) => {
                    same.weight += sighting.weight;
                    same.share = same.share.map(|_| same.weight);
                }
                None => known.sightings.push(sighting),
            }
        }
        known.sightings.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    }

    /// Returns the findings that `after` lacks. One that has only moved to another function, or
    /// whose evidence is missing there, is not removed.
    pub fn removed_in(self, after: &Self) -> Vec<Finding> {
        let of_kind = |advice: &Self, kind| -> f64 {
            advice.findings.iter().filter(|found| found.kind == kind).map(Finding::weight).sum()
        };
        let is_removed = |found: &&Finding| {
            let remains = |other: &Finding| {
                other.kind == found.kind && other.site.function == found.site.function
            };
            found.weight() >= 2.0 * LEAST_SHARE
                && !after.findings.iter().any(remains)
                && of_kind(after, found.kind) < of_kind(&self, found.kind) - found.weight() / 2.0
        };
        let evidence = |advice: &Self| {
            advice.coverage.first().map(|run| (run.is_counted, run.unexplained.is_some()))
        };
        let is_comparable =
            evidence(&self) == evidence(after) && evidence(after) != Some((false, false));
        self.findings.iter().filter(|_| is_comparable).filter(is_removed).cloned().collect()
    }

    pub fn keep_only_in(&mut self, part_of_name: &str) {
        let count = self.findings.len();
        self.findings.retain(|finding| finding.site.function.contains(part_of_name));
        for run in &mut self.coverage {
            run.hottest.retain(|(site, _)| site.function.contains(part_of_name));
        }
        self.filter = Some((part_of_name.to_owned(), count - self.findings.len()));
    }

    pub fn cut_to(&mut self, top: usize) {
        self.left_out = self.findings.len().saturating_sub(top);
        self.findings.truncate(top);
    }
}

impl Finding {
    fn weight(&self) -> f64 {
        self.sightings[0].weight
    }

    pub fn cases(&self) -> IndexSet<&str> {
        self.sightings.iter().filter_map(|sighting| sighting.case.as_deref()).collect()
    }

    /// Returns its share on each back end, in the case in which it is largest.
    pub fn shares(&self) -> IndexMap<BackendName, Option<f64>> {
        let of_case =
            self.sightings.iter().filter(|sighting| sighting.case == self.sightings[0].case);
        of_case.map(|sighting| (sighting.backend, sighting.share)).collect()
    }
}
