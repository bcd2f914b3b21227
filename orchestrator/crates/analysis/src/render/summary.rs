//! What a summary says.

use twinprof_model::profile::names::{WITHOUT_SAMPLES, last_two_parts};
use twinprof_model::profile::{Caveat, Metric, MetricKind, Unit};
use twinprof_model::system::text::shell_word;

use super::document::{Block, Cell, Document, Role, Table};
use super::names::{file_and_line, shorten};
use super::numbers::{amount, beside, compact, grouped, percent, plural, size, time};
use super::{AfterSummary, Page, Summaries, backends, json, selected, verdict, with_caveats};
use crate::analysis::{ALLOCATION, Calls, Runs, Summary, SummaryRow, merge_caveats};

/// A function that spends more of its charge than this on its own code gets its hottest line.
const MOSTLY_ITS_OWN: f64 = 0.6;
const NOTABLY_COLD: f64 = 1.2;
const SHOWN_PHASES: usize = 16;
const SHOWN_BUCKETS: usize = 6;

impl Page for Summaries<'_> {
    type Json = json::OneOrEach<json::Summary>;

    fn document(&self) -> Document {
        document(self)
    }

    fn json(&self) -> Self::Json {
        let shared = self.shared_caveat.as_slice();
        let summaries =
            self.each.iter().map(|(summary, path)| json::Summary::new(summary, path, shared));
        json::OneOrEach::new(summaries.collect(), self.is_named)
    }
}

fn document(summaries: &Summaries) -> Document {
    let by_backend = summaries.each.iter().map(|(summary, path)| {
        (summary.facts.map_or(&**path, |facts| facts.backend.0), summary.caveats.clone())
    });
    let mut caveats: Vec<Caveat> = summaries.shared_caveat.iter().cloned().collect();
    caveats.extend(merge_caveats(&by_backend.collect::<Vec<_>>()));

    let mut answers = summaries.each.iter().map(|(summary, _)| verdict::costliest(summary));
    let mut body = vec![Block::Heading(Vec::from_iter(answers.next()), answers.collect())];
    body.extend(summaries.each.iter().flat_map(|(summary, _)| blocks(summary, summaries.is_brief)));
    body.extend(summaries.backends.iter().flat_map(backends::blocks));
    let mut document = with_caveats(&caveats, body);
    let own = summaries.each.iter().filter(|(summary, _)| summary.facts.is_some());
    let paths: Vec<String> = own.map(|(_, path)| format!("Profile: {path}")).collect();
    document.extend((!summaries.is_brief && !paths.is_empty()).then_some(Block::Lines(paths)));
    document.extend(summaries.next.as_ref().and_then(|next| next_steps(summaries, next)));
    document
}

/// Lays out one summary, without its caveats.
fn blocks(summary: &Summary, is_brief: bool) -> Document {
    let heading = Block::Heading(facts(summary), vec![explanation(summary)]);
    let mut blocks = vec![heading, Block::Table(table(summary))];
    if !is_brief {
        let runs = summary.runs.as_ref().and_then(runs);
        let details = [buckets(summary), threads(summary), runs, first_call(summary)];
        blocks.extend(details.into_iter().flatten());
    }
    blocks
}

fn next_steps(summaries: &Summaries, next: &AfterSummary) -> Option<Block> {
    let (summary, _) = summaries.each.first()?;
    let (capture, view) = (shell_word(&next.capture), &next.view_flags);
    let top = shorten(summary.rows.iter().map(|row| &*row.name), &summary.namespace)
        .into_iter()
        .next()
        .filter(|top| !WITHOUT_SAMPLES.contains(&&**top));
    let has = |wanted: Metric| {
        let is_wanted = |(metric, total): &(&Metric, i64)| **metric == wanted && *total > 0;
        summaries.each.iter().any(|(summary, _)| summary.metrics.iter().any(is_wanted))
    };
    let other_metric = match top {
        _ if *summary.metric != Metric::CPU || view.contains(" --metric ") => None,
        _ if has(Metric::ALLOC_OBJECTS) => Some("alloc_objects"),
        None if has(Metric::INSTRUCTIONS) => Some("instructions"),
        _ => None,
    };
    let backend = summary.facts.filter(|_| summaries.is_brief).map(|facts| facts.backend);
    let steps = [
        next.why.clone(),
        backend
            .filter(|_| view.is_empty())
            .map(|backend| format!("twinprof summary {capture} --backend {backend}")),
        other_metric.map(|metric| format!("twinprof summary {capture}{view} --metric {metric}")),
        top.map(|top| format!("twinprof callers {capture} {}{view}", shell_word(&top))),
        next.earlier.map(|earlier| format!("twinprof diff {earlier} {capture}")),
    ];
    let steps: Vec<String> = steps.into_iter().flatten().collect();
    (!steps.is_empty()).then_some(Block::Next(steps))
}

pub fn facts(summary: &Summary) -> Vec<String> {
    let Summary { metric, total, .. } = summary;
    let total = format!("{} {}", metric.name, amount(*total as f64, metric));
    let samples = summary.samples.map(|samples| plural(samples.max(0) as usize, "sample"));
    let Some(facts) = summary.facts else {
        let total = (!metric.is_sample_count() || samples.is_none()).then_some(total);
        let parts =
            [Some("Another tool's profile".to_owned()), total, samples].into_iter().flatten();
        return parts.chain(selected(summary.selection)).collect();
    };

    let wall = summary.runs.as_ref().map(|runs| {
        let [least, median, most] = runs.wall_ns.map(|time| time as f64);
        let [least, most] = [least, most].map(|time| beside(time, median, &Metric::CPU));
        let range =
            if facts.runs.len() > 1 { format!(" ({least}…{most})") } else { String::new() };
        format!("wall {}{range}", time(median))
    });
    let exact = summary.metrics.iter().filter(|(other, _)| other != metric).filter_map(
        |&(other, total)| {
            let noun = match other {
                _ if *other == Metric::INSTRUCTIONS => "instruction",
                _ if *other == Metric::ALLOC_OBJECTS => "allocation",
                _ if *other == Metric::CROSSINGS => "crossing",
                _ => return None,
            };
            let about = if summary.varying_metrics.contains(&other) { "about " } else { "" };
            Some(format!("{about}{}", plural(total as usize, noun)))
        },
    );
    let parts = [
        Some(facts.build.workload.clone()),
        match Vec::from_iter(facts.build.iterations.values())[..] {
            [] => None,
            [&count] => {
                // A pattern may have chosen the case, and then the workload's name lacks it.
                let case = facts
                    .build
                    .iterations
                    .keys()
                    .find(|case| !facts.build.workload.ends_with(*case));
                Some(
                    plural(count as usize, "iteration")
                        + &case.map_or(String::new(), |case| format!(" of {case}")),
                )
            }
            ref cases => Some(plural(cases.len(), "case")),
        },
        Some(format!("{} ({})", facts.backend, facts.sampler)),
        facts.engine.clone(),
        facts.build.revision.as_ref().map(ToString::to_string),
        facts.build.ships.clone(),
        wall,
        samples.map(|samples| format!("{samples} in {}", plural(facts.runs.len(), "run"))),
        Some(match facts.outputs().last() {
            Some(output) if output.bytes == 0 => "no output".to_owned(),
            Some(output) => format!("output {}", plural(output.bytes as usize, "byte")),
            None => "output unknown".to_owned(),
        }),
    ];
    parts.into_iter().flatten().chain(exact).chain(selected(summary.selection)).collect()
}

fn explanation(summary: &Summary) -> String {
    let Summary { metric, total, .. } = summary;
    let whole = amount(*total as f64, metric);
    let of = match (summary.kind, &metric.unit) {
        _ if **metric == Metric::CPU => format!("{whole} of CPU time"),
        _ if let Some(margin) = summary.total_margin => {
            format!("{whole} ± {} ({})", grouped(margin), metric.name)
        }
        (MetricKind::Exact, Unit::Count) => format!("exactly {whole} {}", metric.name),
        (MetricKind::Exact, _) => format!("exactly {whole} ({})", metric.name),
        _ => format!("{whole} ({})", metric.name),
    };
    match &summary.namespace[..] {
        [] => format!("Every function, in percent of {of}."),
        modules => format!("Library: {}, in percent of {of}.", modules.join(", ")),
    }
}

pub fn table(summary: &Summary) -> Table {
    let total = &summary.total;
    let reads_zero = |value: i64| percent(value.abs() as f64, *total) == "0.0";
    let (hidden, rows): (Vec<&SummaryRow>, Vec<&SummaryRow>) = (summary.rows.iter())
        .partition(|row| [row.charged, row.own, row.cumulative].into_iter().all(reads_zero));
    let has_library = !summary.namespace.is_empty();
    let has_margins = rows.iter().any(|row| row.margin.is_some());
    let has_calls = rows.iter().any(|row| row.calls.is_some());
    let columns = [
        (true, if has_library { "charged" } else { "self" }, Role::Number),
        (has_margins, "±", Role::Number),
        (has_library, "self", Role::Detail),
        (true, "cum.", Role::Detail),
        (has_calls, "calls × instr.", Role::Detail),
        (true, "function", Role::Name),
        (true, if has_library { "where it goes" } else { "" }, Role::Text),
    ];
    let shown = |cells: [Cell; 7]| {
        Vec::from_iter(cells.into_iter().zip(&columns).filter(|(_, c)| c.0).map(|(cell, _)| cell))
    };
    let share = |value: i64| percent(value as f64, *total);

    let calls = |calls: Calls| {
        format!("{} × {:>5}", compact(calls.count as f64), compact(calls.instructions_each))
    };

    let names = shorten(rows.iter().map(|row| &*row.name), &summary.namespace);
    let functions = rows.iter().zip(names).map(|(row, name)| {
        shown([
            (share(row.charged) + "%").into(),
            row.margin.map_or(String::new(), |margin| percent(margin, *total)).into(),
            share(row.own).into(),
            share(row.cumulative).into(),
            row.calls.filter(|calls| !calls.is_mostly_inlined).map_or(String::new(), calls).into(),
            Cell::Function(name),
            Cell::Remarks(remarks(row, *total)),
        ])
    });

    let more = summary.left_out.0 + hidden.len();
    let more_value = summary.left_out.1 + hidden.iter().map(|row| row.charged).sum::<i64>();
    let why_more = if summary.left_out.0 > 0 { " (--top 0)" } else { ", each under 0.05%" };
    let seen_outside = summary.outside - summary.unseen.iter().map(|(_, value)| value).sum::<i64>();
    let outside = if has_library { "outside the library" } else { "without a function" };
    let mut rest = vec![(outside.to_owned(), seen_outside, has_library.then_some("summary --all"))];
    rest.extend(summary.unseen.iter().map(|&(name, value)| (name.to_owned(), value, None)));
    rest.retain(|(_, value, _)| *value != 0 && !reads_zero(*value));
    if more > 0 {
        rest.insert(0, (format!("{more} more{why_more}"), more_value, None));
    }
    let rest = rest.into_iter().map(|(label, value, hint)| {
        let share = if reads_zero(value) { "<0.1".to_owned() } else { share(value) };
        let blank = || Cell::from("");
        let hint = Cell::Remarks(Vec::from_iter(hint.map(str::to_owned)));
        shown([(share + "%").into(), blank(), blank(), blank(), blank(), label.into(), hint])
    });

    let columns = columns.iter().filter(|column| column.0).map(|&(_, title, role)| (title, role));
    Table::new(columns, functions.chain(rest))
}

pub fn remarks(row: &SummaryRow, total: i64) -> Vec<String> {
    let line =
        row.hottest_line.as_ref().filter(|_| row.own as f64 > MOSTLY_ITS_OWN * row.charged as f64);
    let line = line.map(|(file, line)| file_and_line(file, *line));
    let buckets = row.buckets.iter().map(|(name, value)| (name, percent(*value as f64, total)));
    let buckets =
        buckets.filter(|(_, share)| share != "0.0").map(|(name, share)| match &row.std_callee {
            Some(callee) if name == "std" => format!("{name} {share} ({})", last_two_parts(callee)),
            _ => format!("{name} {share}"),
        });
    line.into_iter().chain(buckets).collect()
}

fn buckets(summary: &Summary) -> Option<Block> {
    let is_time = summary.metric.unit == Unit::Nanoseconds;
    let parts = summary.buckets.iter().map(|(name, value)| {
        let share = format!("{name} {}%", percent(*value as f64, summary.total));
        if name == ALLOCATION && is_time {
            format!("{share} ({})", amount(*value as f64, summary.metric))
        } else {
            share
        }
    });
    let parts: Vec<String> = parts.filter(|part| !part.contains(" 0.0%")).collect();
    let rest = more(parts.len(), SHOWN_BUCKETS);
    titled(
        "Other code, charged to its library callers",
        parts.into_iter().take(SHOWN_BUCKETS).chain(rest),
    )
}

fn threads(summary: &Summary) -> Option<Block> {
    let share = |(name, value): &(String, i64)| {
        format!("{name} {}%", percent(*value as f64, summary.total))
    };
    let shares = summary.threads.iter().take(SHOWN_BUCKETS).map(share);
    titled("Threads (summary --thread)", shares.chain(more(summary.threads.len(), SHOWN_BUCKETS)))
}

fn runs(runs: &Runs) -> Option<Block> {
    let timed = |what: &str, nanoseconds: u64| format!("{what} {}", time(nanoseconds as f64));
    let start_up = runs.start_up_ns.map(|(floor, is_counted)| {
        timed("start-up", floor) + if is_counted { ", included" } else { ", left out" }
    });
    let process = runs.process.iter().flat_map(|process| {
        let switches = process.voluntary_switches + process.involuntary_switches;
        [
            timed("user", process.user_ns),
            timed("system", process.system_ns),
            format!(
                "{} context switch{}",
                grouped(switches),
                if switches == 1 { "" } else { "es" }
            ),
        ]
    });
    // An engine that compiles as it runs is much slower at first.
    let cold = runs.cold_ns.map(|cold| {
        let ratio = cold as f64 / runs.wall_ns[1].max(1) as f64;
        let aside = if ratio >= NOTABLY_COLD {
            format!(" ({ratio:.1}× a warm one)")
        } else {
            String::new()
        };
        timed("cold first run", cold) + " wall" + &aside
    });
    let parts = (runs.phases.iter().take(SHOWN_PHASES))
        .map(|(name, wall_ns)| timed(&format!("phase {name}"), *wall_ns) + " wall")
        .chain(
            more(runs.phases.len(), SHOWN_PHASES)
                .map(|more| format!("{more} phases, in --format json")),
        )
        .chain(cold)
        .chain(start_up)
        .chain(process)
        .chain(
            (runs.peak_memory_bytes > 0)
                .then(|| format!("peak memory {}", size(runs.peak_memory_bytes))),
        )
        .chain(runs.peak_live_bytes.map(|live| format!("peak live heap {}", size(live))))
        .chain(runs.pinned_core.map(|core| format!("pinned to core {core}")));
    titled("A run", parts)
}

fn first_call(summary: &Summary) -> Option<Block> {
    let call = summary.facts?.first_call?;
    let steps = [
        ("glue", call.glue_ns),
        ("compile", call.compile_ns),
        ("instantiate", call.instantiate_ns),
        ("run", call.run_ns),
    ];
    let whole: u64 = steps.iter().map(|(_, ns)| ns).sum();
    let parts: Vec<String> = steps
        .iter()
        .filter(|(_, ns)| *ns > 0)
        .map(|(name, ns)| format!("{name} {}", time(*ns as f64)))
        .collect();
    Some(Block::line(format!("The first call: {} = {}", time(whole as f64), parts.join(" + "))))
}

/// Says how many items a cut list lacks.
fn more(count: usize, shown: usize) -> Option<String> {
    (count > shown).then(|| format!("{} more", count - shown))
}

fn titled(title: &str, mut items: impl Iterator<Item = String>) -> Option<Block> {
    let first = format!("{title}: {}", items.next()?);
    Some(Block::List([first].into_iter().chain(items).collect()))
}
