use super::*;
use crate::analysis::{CONFIDENCE, Verdict};

const TRIALS: u64 = 3000;

#[derive(Clone, Copy, Default)]
struct Layouts {
    /// The standard deviation of what one does to a side's time.
    spread: f64,
    cost: Duration,
}

/// A machine whose clock moves only by the runs that it is asked for.
struct FakeMachine {
    random: u64,
    speed: f64,
    clock: Duration,
    /// As in real paired runs, each side starts one of every two pairs.
    next_first: Option<usize>,
    true_change: f64,
    noise: fn(&mut Self) -> f64,
    layouts: Layouts,
    /// How much slower each layout makes each side.
    luck: Vec<[f64; 2]>,
}

impl FakeMachine {
    fn uniform(&mut self) -> f64 {
        self.random = self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        let mixed = (self.random ^ self.random >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        ((mixed >> 11) as f64 + 0.5) / (1_u64 << 53) as f64
    }

    fn normal(&mut self) -> f64 {
        (-2.0 * self.uniform().ln()).sqrt() * (std::f64::consts::TAU * self.uniform()).cos()
    }

    fn run(&mut self, work: f64) -> f64 {
        // It drifts by 20% in all, and wanders as it goes.
        self.speed *= (0.003 + 0.002 * self.normal()).exp();
        let seconds = 0.5 * work * self.speed * (self.noise)(self).clamp(-2.0, 2.0).exp();
        self.clock += Duration::from_secs_f64(seconds);
        seconds * 1e9
    }
}

impl FakeMachine {
    fn measure_pairs(&mut self, allowed: Duration) -> PairedChange {
        let mut series = Series::default();
        while !series.is_done(allowed, CONFIDENCE) {
            if series.wants_layout(allowed) {
                let luck = [(); 2].map(|()| (self.layouts.spread * self.normal()).exp());
                self.luck.push(luck);
                series.add_layout(self.layouts.cost);
            }
            let started = self.clock;
            series.add_pair(self.next_pair(series.next_layout()), self.clock - started);
        }
        series.change(CONFIDENCE).unwrap()
    }

    fn next_pair(&mut self, layout: usize) -> PairOfRuns {
        let [base, other] = self.luck[layout];
        let (mut times, work) = ([0.0; 2], [base, other * (1.0 + self.true_change)]);
        let coin = usize::from(self.uniform() < 0.5);
        let first = self.next_first.take().unwrap_or_else(|| 1 - *self.next_first.insert(coin));
        for side in [first, 1 - first] {
            times[side] = self.run(work[side]);
        }
        times
    }
}

type Noise = fn(&mut FakeMachine) -> f64;
const NOISES: [(&str, Noise); 4] = [
    ("quiet, so that it stops early", |machine| 0.001 * machine.normal()),
    ("normal", |machine| 0.01 * machine.normal()),
    ("outliers", |machine| 0.005 * machine.normal() + f64::from(machine.uniform() < 0.05) * 0.7),
    ("heavy tails", |machine| 0.004 * machine.normal() / machine.normal()),
];

fn trial(
    random: u64,
    noise: Noise,
    layouts: Layouts,
    true_change: f64,
    seconds: u64,
) -> (PairedChange, FakeMachine) {
    let (clock, next_first, luck) = Default::default();
    let mut machine =
        FakeMachine { random, speed: 1.0, clock, next_first, true_change, noise, layouts, luck };
    (machine.measure_pairs(Duration::from_secs(seconds)), machine)
}

fn trials(noise: Noise, true_change: f64, seconds: u64) -> Vec<PairedChange> {
    Vec::from_iter(
        (0..TRIALS).map(|it| trial(it, noise, Layouts::default(), true_change, seconds).0),
    )
}

fn share(trials: &[PairedChange], counts: impl Fn(&PairedChange) -> bool) -> f64 {
    trials.iter().filter(|trial| counts(trial)).count() as f64 / TRIALS as f64
}

#[test]
fn equal_sides_raise_few_false_alarms_and_intervals_cover_the_truth() {
    for ((name, noise), seconds) in NOISES.into_iter().flat_map(|noise| [(noise, 5), (noise, 30)]) {
        let false_alarms = share(&trials(noise, 0.0, seconds), |trial| trial.verdict.is_change());
        assert!(false_alarms <= 0.015, "{name}, {seconds} s: {false_alarms}");
        let covers = |trial: &PairedChange| trial.interval[0] <= 0.03 && 0.03 <= trial.interval[1];
        let covered = share(&trials(noise, 0.03, seconds), covers);
        // 99%, less three standard errors of this many trials.
        assert!(covered >= 0.9845, "{name}, {seconds} s: {covered}");
    }
}

#[test]
fn a_real_change_is_found_and_a_quiet_machine_stops_early() {
    for (name, noise) in NOISES {
        let found = share(&trials(noise, -0.05, 30), |trial| trial.verdict == Verdict::Better);
        assert!(found > 0.9, "{name}: {found}");
    }
    let quiet = trials(NOISES[0].1, 0.0, 100);
    assert!(share(&quiet, |trial| trial.pairs <= 32 && trial.verdict == Verdict::Same) > 0.95);
}

#[test]
fn layouts_raise_few_false_alarms_whether_they_are_cheap_or_dear() {
    for (spread, seconds) in [(0.02, 0), (0.02, 3), (0.003, 3)] {
        let layouts = Layouts { spread, cost: Duration::from_secs(seconds) };
        let all = Vec::from_iter((0..TRIALS).map(|it| trial(it, NOISES[1].1, layouts, 0.0, 60).0));
        let false_alarms = share(&all, |trial| trial.interval[0] > 0.0 || trial.interval[1] < 0.0);
        assert!(false_alarms <= 0.0155, "{spread}, {seconds} s: {false_alarms}");
    }
}

#[test]
fn dear_layouts_are_made_only_where_they_are_the_larger_doubt() {
    let made = |spread, seconds| {
        let layouts = Layouts { spread, cost: Duration::from_secs(seconds) };
        let each = (0..200).map(|it| trial(it, NOISES[1].1, layouts, 0.0, 100).1.luck.len());
        each.sum::<usize>() / 200
    };
    assert!(made(0.0, 4) < 16 && made(0.05, 4) == 25, "{} {}", made(0.0, 4), made(0.05, 4));
    assert!(made(0.05, 0) > 60);
}

#[test]
fn an_unclear_result_foretells_what_is_found_and_in_what_time() {
    let noise: Noise = |machine| 0.02 * machine.normal();
    let first = trials(noise, 0.0, 20);
    let middle = crate::analysis::statistics::median(&Vec::from_iter(
        first.iter().map(PairedChange::margin),
    ));
    let typical = first
        .iter()
        .find(|it| it.margin() / middle.unwrap() > 0.99 && it.margin() <= middle.unwrap());
    let resolution = typical.unwrap().resolution(Duration::from_secs(20));
    let found = |change, seconds| share(&trials(noise, change, seconds), |it| it.interval[0] > 0.0);
    assert!((0.85..0.99).contains(&found(resolution.detectable, 20)));
    assert!(resolution.smaller < resolution.detectable);
}
