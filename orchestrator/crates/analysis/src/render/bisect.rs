//! What `bisect` says.

use super::document::{Block, Cell, Document, Role, Table};
use super::names::shorten;
use super::numbers::{amount, change, plural, relative_change, signed};
use super::{Page, WithFlags, json, with_caveats};
use crate::analysis::{Bisection, Change, Step};

const SHOWN_FUNCTIONS: usize = 4;
const SHOWN_SKIPPED: usize = 5;

impl Page for WithFlags<'_, Bisection> {
    type Json = json::Bisect;

    fn document(&self) -> Document {
        let Self(found, flags) = *self;
        let [good, bad] = &found.ends;
        let facts = [
            found.workload.clone(),
            format!("{good:.7} → {bad:.7}"),
            format!("{} {} {}", found.backend, found.metric.name, relative(&found.total)),
            plural(found.builds, "build"),
        ];
        let mut body = vec![Block::Heading(vec![headline(found)], vec![facts.join(" · ")])];
        for step in &found.steps {
            body.extend([Block::Title(title(step)), Block::Table(table(step, found))]);
            body.extend(Some(remarks(step)).filter(|lines| !lines.is_empty()).map(Block::Lines));
        }
        let gradual = found.gradual_change().map(|by| {
            format!("{} is spread over smaller steps, which a lower --threshold finds.", change(by))
        });
        let blind =
            "Two steps that cancel are not seen. To look for those, bisect a part of the range.";
        body.push(Block::Lines(gradual.into_iter().chain([blind.to_owned()]).collect()));
        body.extend(skipped(found));

        let mut document = with_caveats(&found.caveats, body);
        let largest = found.steps.iter().max_by_key(|step| step.total.difference().abs() as u64);
        document.extend(largest.map(|step| {
            Block::Next(vec![format!(
                "twinprof ab {:.7} {:.7}{flags}",
                step.previous,
                step.commit()
            )])
        }));
        document
    }

    fn json(&self) -> Self::Json {
        self.0.into()
    }
}

fn relative(change: &Change) -> String {
    relative_change(change.before, change.after)
}

fn headline(Bisection { steps, threshold, commits, .. }: &Bisection) -> String {
    let commits = plural(*commits, "commit");
    match &steps[..] {
        [] => format!("NO STEP of over {}% in {commits}.", (threshold * 1e8).round() / 1e6),
        [step] => format!(
            "1 STEP in {commits}: {} {} {}.",
            step.metric.name,
            relative(&step.total),
            place(step)
        ),
        _ => format!("{} STEPS in {commits}.", steps.len()),
    }
}

fn place(step: &Step) -> String {
    match &step.candidates[..] {
        [first, .., last] => format!("at one of {first:.7} to {last:.7}"),
        _ => format!("at {:.7}", step.commit()),
    }
}

fn title(step: &Step) -> String {
    let subject =
        if step.candidates.len() == 1 { format!(": {}", step.subject) } else { String::new() };
    format!("{} {}{subject}", relative(&step.total), place(step))
}

fn table(step: &Step, Bisection { namespace, .. }: &Bisection) -> Table {
    let metric = &step.metric;
    let (shown, rest) = step.functions.split_at(step.functions.len().min(SHOWN_FUNCTIONS));
    let row = |name: Cell, change: &Change| {
        let [before, after] =
            [change.before, change.after].map(|value| amount(value as f64, metric));
        vec![name, before.into(), after.into(), signed(change.difference(), metric).into()]
    };
    let names = shorten(shown.iter().map(|(name, _)| &**name), namespace);
    let rows =
        names.into_iter().zip(shown).map(|(name, (_, change))| row(Cell::Function(name), change));
    let more = (!rest.is_empty()).then(|| vec![format!("{} more", rest.len()).into()]);
    let numbers = ["before", "after", "change"].map(|title| (title, Role::Number));
    Table::new(
        [(&*metric.name, Role::Name)].into_iter().chain(numbers),
        rows.chain(more).chain([row("in all".into(), &step.total)]),
    )
}

fn remarks(step: &Step) -> Vec<String> {
    let skipped = step.candidates.len() - 1;
    let remarks = [
        (skipped > 0).then(|| {
            format!("It is one of {} commits: all but the last were skipped.", skipped + 1)
        }),
        step.merged_by
            .as_ref()
            .map(|merge| format!("It was on a branch, which {merge:.7} merged.")),
        step.workload_edited
            .then(|| "The workload itself was edited here, which may be the cause.".to_owned()),
        step.build_changed.then(|| {
            "The compiler or its settings changed here, which may be the cause.".to_owned()
        }),
        step.output_changed.then(|| "The output changed here too.".to_owned()),
    ];
    remarks.into_iter().flatten().chain(step.moves.iter().map(ToString::to_string)).collect()
}

fn skipped(found: &Bisection) -> Option<Block> {
    let (shown, rest) = found.skipped.split_at(found.skipped.len().min(SHOWN_SKIPPED));
    let lines = shown.iter().map(|(commit, why)| format!("Skipped {commit:.7}: {why}"));
    let others = Vec::from_iter(rest.iter().map(|(commit, _)| format!("{commit:.7}"))).join(", ");
    let others = (!rest.is_empty()).then(|| format!("Skipped too: {others}"));
    (!shown.is_empty()).then(|| Block::Caveats(lines.chain(others).collect()))
}
