//! What `tune` says.

use twinprof_model::profile::Variation;

use super::document::{Block, Cell, Document, Role, Table};
use super::numbers::{plural, relative_change, size};
use super::{Page, WithFlags, json, with_caveats};
use crate::analysis::{Measured, PairedChange, Search, Tuning, Variant, Verdict, consequences};

impl Page for WithFlags<'_, Tuning> {
    type Json = json::Tune;

    fn document(&self) -> Document {
        let Self(tuning @ Tuning { search, .. }, flags) = *self;
        let seconds = tuning.spent.as_secs();
        let facts = [
            tuning.workload.clone(),
            format!("goal {:?}", tuning.goal).to_lowercase(),
            plural(search.builds + 1, "build"),
            format!("{} min {} s", seconds / 60, seconds % 60),
        ];
        let tried = match search.not_tried {
            0 => String::new(),
            left => format!("Tried {} of {} settings. ", search.steps - left, search.steps),
        };
        let facts = facts.into_iter().chain(tuning.ships.clone()).collect();
        let mut body = vec![Block::Verdict(tried + &headline(tuning), facts)];
        if !search.variants.is_empty() {
            body.push(Block::Table(table(search)));
        }
        let remarks = remarks(search);
        body.extend((!remarks.is_empty()).then_some(Block::Lines(remarks)));
        if let Some(index) = search.choice {
            body.push(Block::Code(lines_to_paste(tuning).lines().map(str::to_owned).collect()));
            let effects = consequences(&search.variants[index].variation);
            body.push(Block::Lines(effects.into_iter().map(str::to_owned).collect()));
        }
        let mut document = with_caveats(&tuning.caveats, body);
        let files = Vec::from_iter(tuning.lines.iter().map(|(file, _)| &**file)).join(" and ");
        if tuning.is_applied {
            document.push(Block::line(format!("Written to {files}.")));
        } else if !files.is_empty() && !tuning.fails_check {
            let needs_leave = !tuning.is_checked && !search.output_may_differ;
            let leave = if needs_leave { " --output-may-differ" } else { "" };
            document.push(Block::Next(vec![format!("twinprof tune --apply{leave}{flags}")]));
        }
        document
    }

    fn json(&self) -> Self::Json {
        json::Tune::new(self.0, lines_to_paste(self.0))
    }
}

fn lines_to_paste(Tuning { search, lines, .. }: &Tuning) -> String {
    let wasm_opt =
        search.choice.and_then(|index| search.variants[index].variation.wasm_opt.as_ref());
    let files = lines.iter().map(|(file, lines)| format!("# {file}\n{lines}"));
    let step = wasm_opt.map(|flags| format!("# After building: wasm-opt {flags}\n"));
    Vec::from_iter(files.chain(step)).join("\n")
}

fn headline(Tuning { search, backend, is_checked, fails_check, .. }: &Tuning) -> String {
    if *fails_check {
        return "CHECK FAILED with the best settings, so nothing is written.".to_owned();
    }
    let chosen = search.choice.and_then(|it| search.measured(it));
    let Some((measured, time)) = chosen.and_then(|it| Some((it, it.time?))) else {
        return format!("NOTHING BETTER than your settings is shown on {backend}.");
    };
    let by = 100.0 * (measured.size.brotli as f64 / search.base.brotli as f64 - 1.0);
    let size = match by {
        ..=-0.05 => format!("{:.1}% SMALLER", -by),
        0.05.. => format!("{by:.1}% LARGER"),
        _ => "THE SAME SIZE".to_owned(),
    };
    let by = 100.0 * time.change.abs();
    let time = match time.verdict {
        Verdict::Better => format!("{by:.1}% FASTER"),
        Verdict::Worse => format!("{by:.1}% SLOWER"),
        Verdict::Same => "AS FAST, within 1%,".to_owned(),
        Verdict::Unclear => format!("AT MOST {:.1}% SLOWER", 100.0 * time.interval[1]),
    };
    let unchecked = if *is_checked { "" } else { " Results were not checked." };
    let output = if measured.same_output { "" } else { ", WITH ANOTHER OUTPUT" };
    format!("{size} after brotli and {time} on {backend}{output}.{unchecked}")
}

/// Describes the settings that a variant adds to the variant that it builds on.
fn step(search: &Search, Variant { variation, parent, .. }: &Variant) -> String {
    let brief = |settings: &Variation| {
        let listed = settings.to_string();
        let shortened = listed.split(", ").map(|setting| match setting.strip_prefix("package.") {
            Some(of_one) => of_one.replace(".opt-level=", " at "),
            None => setting.to_owned(),
        });
        Vec::from_iter(shortened).join(", ")
    };
    let Some(parent) = parent else { return brief(variation) };
    let [theirs, own] = [&search.variants[*parent].variation, variation].map(brief);
    let is_new = |setting: &&str| theirs.split(", ").all(|inherited| inherited != *setting);
    match Vec::from_iter(own.split(", ").filter(is_new)).join(", ") {
        new if new.is_empty() => own,
        new => format!("#{} with {new}", parent + 1),
    }
}

fn table(search: &Search) -> Table {
    let base = ["", "yours", &size(search.base.brotli)].map(Cell::from).into();
    let row = |(index, variant): (usize, &Variant)| {
        let mark = if search.choice == Some(index) { "→ " } else { "" };
        let mut cells = vec![format!("{mark}#{}", index + 1), step(search, variant)];
        let Ok(Measured { size: own, time, is_retimed, same_output }) = variant.outcome else {
            cells.extend(["", "", "", "", "failed"].map(str::to_owned));
            return cells.into_iter().map(Cell::from).collect();
        };
        let interval = |time: PairedChange| time.interval.map(|end| format!("{:+.1}", 100.0 * end));
        // A narrow table drops the last remarks first.
        let remarks = [
            (!same_output, "other output"),
            (is_retimed && search.choice != Some(index), "not confirmed"),
            (search.is_on_frontier(index), "frontier"),
        ];
        cells.extend([
            size(own.brotli),
            relative_change(search.base.brotli as i64, own.brotli as i64),
            time.map(|time| format!("{:+.1}%", 100.0 * time.change)).unwrap_or_default(),
            time.map(|time| interval(time).join(" … ")).unwrap_or_default(),
        ]);
        let remarks = remarks.iter().filter(|remark| remark.0).map(|remark| remark.1.to_owned());
        cells.into_iter().map(Cell::from).chain([Cell::Remarks(remarks.collect())]).collect()
    };
    let numbers = ["brotli", "", "time", "99% interval"].map(|title| (title, Role::Number));
    Table::new(
        [("", Role::Number), ("settings", Role::Name)]
            .into_iter()
            .chain(numbers)
            .chain([("", Role::Text)]),
        [base].into_iter().chain(search.variants.iter().enumerate().map(row)),
    )
}

fn remarks(search: &Search) -> Vec<String> {
    let mut lines = Vec::new();
    for (number, variant) in (1..).zip(&search.variants) {
        let parent =
            variant.parent.and_then(|index| Some((index + 1, search.measured(index)?.time?)));
        let (change, least) =
            parent.map_or((0.0, 0.0), |(_, time)| (time.change, time.interval[0]));
        match &variant.outcome {
            Err(why) => lines.push(format!("#{number} failed: {why}")),
            Ok(Measured { time: Some(time), same_output: false, .. })
                if time.verdict == Verdict::Better
                    && time.interval[1] < least
                    && !search.output_may_differ =>
            {
                lines.push(format!(
                    "#{number} is {:.1}% faster than {}, but has another output. If that is fine, as with \
                     rounding, add --output-may-differ.",
                    100.0 * (1.0 - (1.0 + time.change) / (1.0 + change)),
                    parent.map_or("yours".to_owned(), |(number, _)| format!("#{number}"))
                ));
            }
            Ok(_) => {}
        }
    }
    if search.variants.len() > 1 && search.choice.is_some() {
        lines.push(
            "The choice's time is from fresh pairs. The others' are rough, from one layout.".into(),
        );
    }
    if search.not_tried > 0 {
        let left = plural(search.not_tried, "setting");
        lines.push(format!(
            "There was no time for {left} more. The same command goes on from here."
        ));
    }
    lines
}
