//! Searches in made-up worlds, in which each setting multiplies size and time by known factors.

use twinprof_model::profile::{Recipe, Variation};
use twinprof_model::system::compressed::Compressed;

use super::*;

const BASE: Compressed = Compressed { raw: 100_000, gzip: 100_000, brotli: 100_000 };
const LTO: (&str, f64, f64) = ("lto=fat", 0.976, 0.951);
const SMALL: (&str, f64, f64) = ("opt-level=s", 0.915, 1.026);
const TINY: (&str, f64, f64) = ("opt-level=z", 0.834, 1.44);
const SIMD: (&str, f64, f64) = ("-Ctarget-feature=+simd128", 1.01, 0.55);

#[derive(Default)]
struct World {
    /// A setting, and its factors for size and for time.
    effects: Vec<(&'static str, f64, f64)>,
    /// It reads a tenth faster than it is, except when it is confirmed.
    lucky: &'static str,
    changes_output: &'static str,
    fails: &'static str,
    /// The search's pairs spread by a tenth.
    is_noisy: bool,
    hot: Vec<String>,
    elapsed: Duration,
    progress: Progress,
}

fn has(variation: &Variation, setting: &str) -> bool {
    format!(", {variation}, ").contains(&format!(", {setting}, "))
}

fn timed(ratio: f64, is_noisy: bool) -> PairedChange {
    let spread = if is_noisy { 0.1 } else { 0.001 };
    let noise = [-2.0, -1.0, 0.0, 1.0, 2.0].map(|it| it * spread).repeat(2);
    PairedChange::of(&Vec::from_iter(noise.iter().map(|it| [1e9, 1e9 * (ratio + it)]))).unwrap()
}

impl World {
    fn factors(&self, variation: &Variation) -> (f64, f64) {
        let own = self.effects.iter().filter(|effect| has(variation, effect.0));
        own.fold((1.0, 1.0), |(size, time), effect| (size * effect.1, time * effect.2))
    }

    fn search(&mut self, goal: Goal, seconds: u64, output_may_differ: bool) -> Search {
        let recipe = Recipe { triple: "wasm32-unknown-unknown".into(), ..Recipe::default() };
        let mut search = Search { base: BASE, output_may_differ, ..Search::default() };
        let options = Options { recipe, ..Options::default() };
        let earlier = self.progress.clone();
        self.progress =
            run(&mut search, self, goal, &options, earlier, Duration::from_secs(seconds));
        search
    }
}

impl Workbench for World {
    fn try_out(&mut self, variation: &Variation, limit: u64) -> Result<Option<Measured>, String> {
        self.elapsed += Duration::from_secs(10);
        if has(variation, self.fails) {
            return Err("it crashed".to_owned());
        }
        let (size, time) = self.factors(variation);
        let size = Compressed { brotli: (size * 1e5) as u64, ..BASE };
        let luck = if has(variation, self.lucky) { 0.9 } else { 1.0 };
        let time = (size.brotli < limit).then(|| timed(time * luck, self.is_noisy));
        let same_output = !has(variation, self.changes_output);
        Ok(Some(Measured { size, time, is_retimed: false, same_output }))
    }

    fn confirm(&mut self, variation: &Variation, time: Duration) -> Result<PairedChange, String> {
        self.elapsed += time;
        Ok(timed(self.factors(variation).1, false))
    }

    fn hot_packages(&mut self) -> Vec<String> {
        self.hot.clone()
    }

    fn elapsed(&self) -> Duration {
        self.elapsed
    }
}

fn world(effects: &[(&'static str, f64, f64)]) -> World {
    World { effects: effects.to_vec(), ..World::default() }
}

fn chosen(search: &Search) -> Option<String> {
    Some(search.variants[search.choice?].variation.to_string())
}

#[test]
fn each_goal_gets_its_own_end_of_the_frontier() {
    for (goal, more) in
        [(Goal::Speed, ""), (Goal::Balanced, ", opt-level=s"), (Goal::Size, ", opt-level=z")]
    {
        let search = world(&[LTO, SMALL, TINY]).search(goal, 600, false);
        assert_eq!(chosen(&search), Some(format!("codegen-units=1, lto=fat{more}")));
        assert!(search.is_on_frontier(search.choice.unwrap()));
    }
}

#[test]
fn what_is_larger_and_slower_than_the_base_is_not_on_the_frontier_and_nothing_is_chosen() {
    let search = world(&[("lto=fat", 1.1, 1.1)]).search(Goal::Balanced, 600, false);
    assert!(search.choice.is_none() && !search.is_on_frontier(0));
}

#[test]
fn luck_in_the_search_is_not_claimed() {
    let search = World { lucky: "opt-level=2", ..world(&[]) }.search(Goal::Speed, 600, false);
    assert_eq!(chosen(&search), None);
    let mut retimed = search.variants.iter().flat_map(|it| &it.outcome).filter(|it| it.is_retimed);
    assert!(retimed.next().unwrap().time.unwrap().change.abs() < 0.01);
}

#[test]
fn a_larger_build_is_built_on_only_if_its_gain_is_more_than_noise() {
    let is_built_on = |is_noisy| {
        let mut world = World { is_noisy, ..world(&[(SIMD.0, 1.01, 0.95)]) };
        let search = world.search(Goal::Balanced, 600, false);
        search.variants.iter().any(|variant| variant.parent.is_some())
    };
    assert_eq!([false, true].map(is_built_on), [true, false]);
}

#[test]
fn a_choice_that_proves_slower_gives_way_to_the_next() {
    let mut world = World { lucky: SMALL.0, ..world(&[LTO, (SMALL.0, 0.9, 1.1)]) };
    assert_eq!(
        chosen(&world.search(Goal::Balanced, 6000, false)).unwrap(),
        "codegen-units=1, lto=fat"
    );
}

#[test]
fn another_output_is_timed_but_chosen_only_where_it_may_differ() {
    let search =
        |may| World { changes_output: SIMD.0, ..world(&[SIMD]) }.search(Goal::Speed, 600, may);
    let strict = search(false);
    assert!(strict.choice.is_none() && strict.measured(1).unwrap().time.unwrap().change < -0.4);
    assert_eq!(chosen(&search(true)).unwrap(), SIMD.0);
}

#[test]
fn the_search_goes_on_after_a_failure() {
    let search = World { fails: LTO.0, ..world(&[SIMD]) }.search(Goal::Balanced, 600, false);
    assert_eq!(search.variants[0].outcome.as_ref().err().unwrap(), "it crashed");
    assert_eq!(chosen(&search).unwrap(), SIMD.0);
}

#[test]
fn out_of_time_it_confirms_the_best_so_far() {
    let mut world = world(&[LTO, SMALL]);
    let search = world.search(Goal::Balanced, 30, false);
    assert_eq!(chosen(&search).unwrap(), "codegen-units=1, lto=fat");
    assert!(search.not_tried > 0 && world.elapsed.as_secs() <= 30);
}

#[test]
fn a_hot_package_stays_fast_while_the_rest_shrinks() {
    let effects = [TINY, ("opt-level=z, package.png.opt-level=3", 1.02, 1.0 / 1.44)];
    let mut world = World { hot: vec!["png".to_owned()], ..world(&effects) };
    let found = chosen(&world.search(Goal::Balanced, 600, false));
    assert_eq!(found.unwrap(), "opt-level=z, package.png.opt-level=3");
}

#[test]
fn short_searches_go_on_from_one_another_and_end_where_a_long_one_does() {
    let mut world = world(&[LTO, SMALL, TINY]);
    let mut searches = Vec::new();
    while !world.progress.is_finished {
        world.elapsed = Duration::ZERO;
        searches.push(world.search(Goal::Size, 45, false));
    }
    assert!(searches.len() > 1 && searches[0].not_tried > 0);
    assert_eq!(chosen(searches.last().unwrap()).unwrap(), "codegen-units=1, lto=fat, opt-level=z");
}
