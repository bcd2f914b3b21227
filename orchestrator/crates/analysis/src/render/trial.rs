//! What `ab` says.

use super::document::{Block, Cell, Document, Role, Table};
use super::names::shorten;
use super::numbers::{amount, change, compact, relative_change, signed, size, time};
use super::{Page, json, machine, with_caveats};
use crate::analysis::{
    BackendTrial, Change, FunctionChanges, Pairing, Resolution, Timed, Trial, Verdict,
};
use twinprof_model::profile::{Caveat, Metric};

const SHOWN_FUNCTIONS: usize = 6;
const LONG_RUN_NS: f64 = 300e6;

impl Page for Trial {
    type Json = json::Ab;

    fn document(&self) -> Document {
        let output = if self.output_differs() {
            Some("OUTPUT DIFFERS")
        } else if self.output_identical {
            Some("output identical")
        } else {
            timed(self).next().map(|_| "no output to compare")
        };
        let facts =
            [Some(self.workload.clone()), Some(self.sides.join(" → ")), output.map(str::to_owned)];
        let mut body = vec![Block::Heading(
            vec![headline(self)],
            vec![Vec::from_iter(facts.into_iter().flatten()).join(" · ")],
        )];
        if timed(self).next().is_some() {
            body.extend([Block::Table(times(self)), Block::Table(other_costs(self))]);
            body.extend(
                (self.functions.iter().chain(&self.crossings))
                    .flat_map(|functions| functions_behind(functions, &self.namespace)),
            );
            let limits = Vec::from_iter(timed(self).filter_map(resolution));
            body.extend((!limits.is_empty()).then_some(Block::Lines(limits)));
            body.push(Block::List(method(self)));
        }
        let mut caveats = self.all_caveats();
        // The headline says it, and there is nothing to check.
        caveats.retain(|caveat| self.is_void() || !matches!(caveat, Caveat::OutputChanged { .. }));
        let mut document = with_caveats(&caveats, body);
        if timed(self).next().is_some() && !self.is_void() {
            let is_less = self.instructions().is_some_and(|total| total.verdict == Verdict::Better);
            document.push(Block::line(format!("For the commit: {}", for_the_commit(self))));
            if is_less && self.has_budget {
                document.push(Block::Next(vec!["twinprof budget tighten".to_owned()]));
            }
        }
        document
    }

    fn json(&self) -> Self::Json {
        json::Ab::new(self, for_the_commit(self))
    }
}

fn timed(trial: &Trial) -> impl Iterator<Item = (&BackendTrial, &Timed)> {
    trial.backends.iter().filter_map(|each| Some((each, each.timed.as_ref()?)))
}

/// The back end, and the clock where that is not CPU time.
fn timed_on(each: &BackendTrial, pairing: Pairing) -> String {
    let clock = if pairing == Pairing::ByWallTime { " (wall time)" } else { "" };
    format!("{}{clock}", each.backend)
}

/// With what was counted, such as `wasm instructions`.
fn counted(trial: &Trial) -> impl Iterator<Item = (String, Change)> {
    let all = trial.functions.iter().chain(&trial.crossings);
    all.filter_map(|counts| Some((counts.label(), counts.total?)))
}

fn headline(trial: &Trial) -> String {
    if trial.is_void() {
        return "OUTPUT DIFFERS, so these times compare different jobs.".to_owned();
    }
    let sentence = |each: &BackendTrial| {
        let Some(Timed { time, pairing, .. }) = &each.timed else {
            return format!("IDENTICAL machine code on {}.", each.backend);
        };
        let backend = timed_on(each, *pairing);
        let by = 100.0 * time.change.abs();
        match time.verdict {
            Verdict::Better => format!("FASTER on {backend} by {by:.1}%."),
            Verdict::Worse => format!("SLOWER on {backend} by {by:.1}%."),
            Verdict::Same => format!("THE SAME on {backend}, within 1%."),
            Verdict::Unclear => format!("NO CHANGE SHOWN on {backend}."),
        }
    };
    let output = trial.output_differs().then(|| "The outputs differ.".to_owned());
    Vec::from_iter(trial.backends.iter().map(sentence).chain(output)).join(" ")
}

fn resolution((each, timed): (&BackendTrial, &Timed)) -> Option<String> {
    let Resolution { detectable, smaller, time_for_smaller, is_within_reach } =
        timed.resolution()?;
    let seen =
        format!("On {} it could have seen a change of {:.1}%.", each.backend, 100.0 * detectable);
    if !is_within_reach {
        return Some(format!(
            "{seen} No number of seconds would show {}% here; exact counts can.",
            100.0 * smaller
        ));
    }
    let seconds = time_for_smaller.as_secs_f64().max(1.0);
    let step = 10_f64.powf((seconds.log10() - 1.0).floor().max(0.0));
    let is_long = timed.layouts.is_some() && timed.time.before > LONG_RUN_NS;
    Some(format!(
        "{seen} To see {}% takes about `--backend {} --seconds {}`{}.",
        100.0 * smaller,
        each.backend,
        (seconds / step).ceil() * step,
        if is_long { ", or less with a shorter workload, which fits more layouts" } else { "" }
    ))
}

fn times(trial: &Trial) -> Table {
    let row = |(each, Timed { time: paired, pairing, layouts, .. }): (&BackendTrial, &Timed)| {
        let [low, high] = paired.interval.map(|end| 100.0 * end);
        let limit = match paired.verdict {
            Verdict::Unclear if paired.change < 0.0 => {
                format!("any win is under {:.1}%", (-low * 10.0).ceil() / 10.0)
            }
            Verdict::Unclear => format!("any loss is under {:.1}%", (high * 10.0).ceil() / 10.0),
            _ => String::new(),
        };
        let cells = [
            timed_on(each, *pairing),
            time(paired.before),
            time(paired.after()),
            format!("{:+.1}%", 100.0 * paired.change),
            format!("{low:+.1} … {high:+.1}"),
            format!("{}/{}", paired.won, paired.pairs),
            layouts.unwrap_or(1).to_string(),
            limit,
        ];
        cells.map(Cell::from).into()
    };
    let numbers = ["before", "after", "change", "99% interval", "pairs won", "layouts"]
        .map(|title| (title, Role::Number));
    Table::new(
        [("time", Role::Text)].into_iter().chain(numbers).chain([("", Role::Text)]),
        timed(trial).map(row),
    )
}

fn other_costs(trial: &Trial) -> Table {
    let instructions =
        counted(trial).map(|(label, Change { before, after, verdict, margin, .. })| {
            let [first, second] =
                [before, after].map(|count| amount(count as f64, &Metric::INSTRUCTIONS));
            [
                label,
                first,
                second,
                relative_change(before, after),
                match margin {
                    None => "exact".to_owned(),
                    Some(margin) => {
                        let unclear = if verdict == Verdict::Unclear { "unclear: " } else { "" };
                        format!("{unclear}varies by ± {}", compact(margin))
                    }
                },
            ]
        });
    let sizes = timed(trial).map(|(each, _)| {
        let [before, after] = each.size;
        [
            format!("{} size", each.backend),
            size(before),
            size(after),
            relative_change(before as i64, after as i64),
            "without debug info".to_owned(),
        ]
    });
    let memories = timed(trial).filter_map(|(each, timed)| {
        let memory = timed.peak_memory?;
        let remark = if memory.verdict.is_change() { "" } else { "not proved" };
        Some([
            format!("{} peak memory", each.backend),
            size(memory.before as u64),
            size(memory.after() as u64),
            change(memory.change),
            remark.to_owned(),
        ])
    });
    let rows = instructions.chain(sizes).chain(memories).map(|cells| cells.map(Cell::from).into());
    Table::new(
        [
            ("also", Role::Text),
            ("before", Role::Number),
            ("after", Role::Number),
            ("change", Role::Number),
            ("", Role::Text),
        ],
        rows,
    )
}

fn functions_behind(functions: &FunctionChanges, namespace: &[String]) -> Option<Block> {
    let FunctionChanges { metric, changed, .. } = functions;
    if changed.is_empty() {
        let why =
            "No function's sampled time is shown to have changed; counts on wasm would name it.";
        return functions.total.is_none().then(|| Block::line(why));
    }
    let (shown, rest) = changed.split_at(changed.len().min(SHOWN_FUNCTIONS));
    let names = shorten(shown.iter().map(|(name, _)| &**name), namespace);
    let rows = names.into_iter().zip(shown).map(|(name, (_, change))| {
        vec![
            Cell::Function(name),
            signed(change.difference(), metric).into(),
            relative_change(change.before, change.after).into(),
        ]
    });
    let more = (!rest.is_empty()).then(|| vec![format!("{} more", rest.len()).into()]);
    let title = format!("behind it, by {}", functions.label());
    Some(Block::Table(Table::new(
        [(&*title, Role::Name), ("change", Role::Number), ("", Role::Number)],
        rows.chain(more),
    )))
}

fn method(trial: &Trial) -> Vec<String> {
    let mut methods = Vec::from_iter(timed(trial).map(|(_, timed)| match timed.pairing {
        Pairing::SharingCore(core) => format!("CPU time, pairs sharing core {core}"),
        Pairing::Sequential => "CPU time, sequential pairs".to_owned(),
        Pairing::ByWallTime => {
            "Wall time, sequential pairs, since the workload uses threads or waits".to_owned()
        }
    }));
    methods.dedup();
    methods.into_iter().chain(machine(&trial.machine)).collect()
}

fn for_the_commit(trial: &Trial) -> String {
    let part = |each: &BackendTrial| {
        let Some(Timed { time: paired, pairing, .. }) = &each.timed else {
            return format!("{} code identical", each.backend);
        };
        let backend = timed_on(each, *pairing);
        let [low, high] = paired.interval.map(|end| 100.0 * end);
        match paired.verdict {
            Verdict::Same => format!("{backend} unchanged within 1%"),
            Verdict::Unclear => format!("{backend} no change shown ({low:+.1}% to {high:+.1}%)"),
            _ => format!(
                "{backend} {} → {} ({:+.1}%, {} pairs)",
                time(paired.before),
                time(paired.after()),
                100.0 * paired.change,
                paired.pairs
            ),
        }
    };
    let instructions = counted(trial).map(|(label, total)| match total.verdict {
        Verdict::Unclear => format!("{label} no change shown"),
        _ => format!("{label} {}", relative_change(total.before, total.after)),
    });
    let machine =
        Some(Vec::from_iter(machine(&trial.machine)).join(", ")).filter(|text| !text.is_empty());
    let output = trial.output_differs().then(|| "the output differs".to_owned());
    let parts = trial.backends.iter().map(part).chain(instructions);
    Vec::from_iter(parts.chain(output).chain(machine)).join("; ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::render::Format;
    use twinprof_model::profile::{BackendName, MachineFacts};

    /// The same wall time in V8, where 1,000 instructions became `after`.
    fn trial(after: i64, verdict: Verdict, margin: Option<f64>) -> Trial {
        let backend = BackendName("v8");
        let timed = Some(Timed::for_tests(Pairing::ByWallTime, &[[1e6; 2]; 10]));
        Trial {
            workload: "demo".to_owned(),
            sides: Default::default(),
            namespace: Vec::new(),
            machine: MachineFacts::default(),
            backends: vec![BackendTrial { backend, size: [1; 2], timed }],
            functions: Some(FunctionChanges {
                backend,
                metric: Metric::INSTRUCTIONS,
                total: Some(Change { before: 1000, after, verdict, margin, is_withheld: false }),
                changed: Vec::new(),
                caveats: Vec::new(),
            }),
            crossings: None,
            output_identical: true,
            output_may_differ: false,
            breaks_size_policy: false,
            has_budget: false,
            caveats: Vec::new(),
        }
    }

    #[test]
    fn counts_name_their_back_end_and_wall_time_is_labelled() {
        let more = trial(1100, Verdict::Worse, None);
        assert_eq!(
            more.why_worse().unwrap(),
            "it runs more v8 instructions, and is not faster there"
        );
        let text = more.render(Format::Text);
        assert!(text.starts_with("THE SAME on v8 (wall time)") && !text.contains("wasm"), "{text}");
    }

    #[test]
    fn a_count_within_its_margin_is_not_exact_and_passes_the_gate() {
        let varying = trial(1100, Verdict::Unclear, Some(600.0));
        let text = varying.render(Format::Text);
        assert!(text.contains("unclear: varies by ± 600") && !text.contains("exact"), "{text}");
        assert!(text.contains("v8 instructions no change shown") && varying.why_worse().is_none());
    }

    #[test]
    fn an_unclear_verdict_says_what_it_could_have_seen_and_what_less_would_take() {
        // Of eight pairs the interval is their range: ±2%, which finds 3%. A third of that takes
        // nine times the 10 s, less the (3.50 / 2.58)² by which so few pairs widen it.
        let pairs = [-2.0, -1.0, -1.0, 0.0, 0.0, 1.0, 1.0, 1.99].map(|by| [1e6, 1e6 + by * 1e4]);
        let mut unclear = trial(1000, Verdict::Same, None);
        unclear.backends[0].timed = Some(Timed::for_tests(Pairing::Sequential, &pairs));
        let text = unclear.render(Format::Text);
        let expected = "a change of 3.0%. To see 1% takes about `--backend v8 --seconds 49`.";
        assert!(text.contains(expected), "{text}");
    }

    #[test]
    fn tightening_is_advised_only_where_there_is_a_budget() {
        let is_advised = |has_budget| {
            let trial = Trial { has_budget, ..trial(900, Verdict::Better, None) };
            trial.render(Format::Text).contains("budget tighten")
        };
        assert_eq!([true, false].map(is_advised), [true, false]);
    }
}
