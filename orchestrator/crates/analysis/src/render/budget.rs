//! What the `budget` commands say.

use indexmap::IndexSet;
use twinprof_model::profile::{BackendName, Caveat, Metric, NATIVE_PREFIX};
use twinprof_model::system::text::shell_word;

use super::document::{Block, Cell, Document, Role, Table};
use super::names::shorten;
use super::numbers::{grouped, plural, relative_change};
use super::{Page, json, with_caveats};
use crate::analysis::{
    ALLOCATOR_ROW, BudgetOutcome, BudgetReport, BudgetReports, Growth, Standing, WorkloadBudget,
};

const SHOWN_FUNCTIONS: usize = 8;

impl Page for BudgetReports {
    type Json = json::Budgets;

    fn document(&self) -> Document {
        let mut document = Vec::new();
        let is_several = self.each.len() > 1;
        if is_several {
            document.push(Block::Heading(vec![overall_answer(self)], Vec::new()));
        }
        let is_plain = |each: &&WorkloadBudget| {
            let is_case_within = |report: &BudgetReport| {
                report.iterations.is_some() && !report.is_breached && report.unchecked.is_none()
            };
            is_several && each.report.as_ref().is_ok_and(is_case_within)
        };
        let (plain, others): (Vec<_>, Vec<_>) = self.each.iter().partition(is_plain);
        if others.iter().all(|each| !each.report.as_ref().is_ok_and(|report| report.is_breached)) {
            document.extend(cases(&plain));
        }
        document.extend(others.into_iter().flat_map(workload));
        let about_each = self.each.iter().flat_map(|budget| {
            let is_plain_case = is_several
                && budget.report.as_ref().is_ok_and(|report| report.iterations.is_some());
            let caveats = if is_plain_case { budget.caveats.clone() } else { budget.all_caveats() };
            caveats.into_iter().map(move |caveat| {
                if is_several && !is_plain_case { caveat.about(&budget.workload) } else { caveat }
            })
        });
        let mut document =
            with_caveats(&Caveat::merged(about_each.chain(self.caveats.clone())), document);
        document.extend(next_steps(self));
        document
    }

    fn json(&self) -> Self::Json {
        self.into()
    }
}

/// A suite may have hundreds, so each that needs no attention gets one row.
fn cases(all: &[&WorkloadBudget]) -> Document {
    let reports = all.iter().filter_map(|each| Some((&each.workload, each.report.as_ref().ok()?)));
    let mut rows = Vec::new();
    for (name, report) in reports.clone() {
        let is_shown = |standing: &&Standing| {
            let own_name = standing.name.trim_start_matches(NATIVE_PREFIX);
            own_name == Metric::INSTRUCTIONS.name || standing.was.is_some()
        };
        let mut start = [name.clone(), report.iterations.map(grouped).unwrap_or_default()];
        for standing in report.standings.iter().filter(is_shown) {
            let about = if standing.caveat.is_some() { "~" } else { "" };
            let measured = format!("{about}{}", standing.measured.map(grouped).unwrap_or_default());
            let cells = std::mem::take(&mut start).into_iter().chain([
                standing.name.clone(),
                measured,
                ceiling(standing),
            ]);
            rows.push(cells.map(Cell::from).collect());
        }
    }
    let columns = [
        ("case", Role::Name),
        ("iterations", Role::Detail),
        ("", Role::Text),
        ("measured", Role::Number),
        ("ceiling", Role::Number),
    ];
    let table = Table::new(columns, rows);
    let has_written = |report: &&BudgetReport| {
        matches!(
            report.outcome,
            BudgetOutcome::Set(_) | BudgetOutcome::Tightened(_) | BudgetOutcome::Accepted
        )
    };
    let written = reports.clone().map(|(_, report)| report).filter(has_written);
    let outcomes: IndexSet<String> = written.map(|report| outcome(&report.outcome)).collect();
    let blocks = [
        (!all.is_empty()).then_some(Block::Table(table)),
        (!outcomes.is_empty()).then(|| Block::Lines(outcomes.into_iter().collect())),
    ];
    blocks.into_iter().flatten().collect()
}

fn ceiling(standing: &Standing) -> String {
    let was = standing.was.map(|was| format!("{} → ", grouped(was)));
    was.unwrap_or_default() + &grouped(standing.ceiling)
}

/// A breach comes before a gain, since `tighten` fails for as long as there is one.
fn next_steps(reports: &BudgetReports) -> Option<Block> {
    let flag = |each: &WorkloadBudget| {
        let needs_name = reports.each.len() > 1 || reports.has_other_budgets;
        if needs_name { format!(" -w {}", shell_word(&each.workload)) } else { String::new() }
    };
    let is_breached =
        |each: &&WorkloadBudget| each.report.as_ref().is_ok_and(|report| report.is_breached);
    let breached: Vec<String> = reports.each.iter().filter(is_breached).map(flag).collect();
    if !breached.is_empty() {
        let only = if let [only] = &breached[..] { only } else { "" };
        let accept = breached
            .iter()
            .map(|flag| format!("twinprof budget accept{flag} --why \"the reason\""));
        let check = format!("twinprof budget check{only}  # after a fix; or, if it is intended:");
        return Some(Block::Next([check].into_iter().chain(accept).collect()));
    }
    let has_slack =
        reports.checked().flat_map(|report| &report.standings).any(|each| each.has_slack);
    let only = if let [only] = &reports.each[..] { flag(only) } else { String::new() };
    (has_slack && reports.are_all_checked())
        .then(|| Block::Next(vec![format!("twinprof budget tighten{only}")]))
}

fn overall_answer(reports: &BudgetReports) -> String {
    let set =
        reports.checked().filter(|report| matches!(report.outcome, BudgetOutcome::Set(_))).count();
    if set > 0 {
        return format!("{set} of {} cases got a budget.", reports.each.len());
    }
    let tightened = reports
        .checked()
        .filter(|report| matches!(report.outcome, BudgetOutcome::Tightened(_)))
        .count();
    let lowered = if tightened > 0 {
        format!("Tightened {}. ", plural(tightened, "budget"))
    } else {
        String::new()
    };
    let (mut over, mut differing, mut unchecked) = (Vec::new(), Vec::new(), Vec::new());
    for each in &reports.each {
        match &each.report {
            Err(_) => unchecked.push(&*each.workload),
            Ok(report) if report.output_differs => differing.push(&*each.workload),
            Ok(report) if report.is_breached => over.push(&*each.workload),
            Ok(report) if report.unchecked.is_some() => unchecked.push(&*each.workload),
            Ok(_) => {}
        }
    }
    let count = reports.each.len();
    let within = count - over.len() - differing.len() - unchecked.len();
    if within == count {
        return format!("{lowered}All {count} workloads are within budget.");
    }
    let mut answer = String::new();
    for (problem, names) in
        [("OVER BUDGET", over), ("OUTPUT DIFFERS", differing), ("NOT CHECKED", unchecked)]
    {
        if !names.is_empty() {
            answer += &format!("{problem}: {}. ", names.join(", "));
        }
    }
    answer + &format!("{lowered}{within} of {count} passed.")
}

fn workload(each: &WorkloadBudget) -> Document {
    let name = &each.workload;
    let report = match &each.report {
        Ok(report) => report,
        Err(reason) => {
            let reason = reason.to_string().lines().map(str::to_owned).collect();
            return vec![Block::Heading(vec![format!("{name}: NOT CHECKED.")], reason)];
        }
    };
    let mut document = vec![
        Block::Heading(
            vec![format!("{name}: {}", outcome(&report.outcome))],
            (report.ships.iter().cloned())
                .chain(report.unchecked.iter().map(|why| why.summary().to_owned()))
                .collect(),
        ),
        Block::Table(standings(report)),
    ];
    for rows in report.grown.chunk_by(|a, b| a.metric == b.metric) {
        document.push(grown(rows, &report.namespace));
    }
    document.extend(super::diff::moves(&report.moves));
    let is_allocators = |row: &Growth| row.function == ALLOCATOR_ROW;
    if !report.grown.is_empty() && report.grown.iter().all(is_allocators) {
        document.push(Block::line(
            "Only the allocator does more, for no more allocations. That is the state of the heap, \
             which set-up and other cases' fixtures change.",
        ));
    }
    document
}

fn outcome(outcome: &BudgetOutcome) -> String {
    match outcome {
        BudgetOutcome::Within => "Within budget.".into(),
        BudgetOutcome::PartlyChecked => "NOT CHECKED natively. The other ceilings hold.".into(),
        BudgetOutcome::Over => "OVER BUDGET.".into(),
        BudgetOutcome::OutputDiffers => "OUTPUT DIFFERS from the budget's.".into(),
        BudgetOutcome::Set(file) => format!("Budget set in {}. Commit it.", file.display()),
        BudgetOutcome::Tightened(file) => format!("Tightened {}. Commit it.", file.display()),
        BudgetOutcome::NothingToTighten => "Within budget, and no ceiling can be lowered.".into(),
        BudgetOutcome::Accepted => {
            "Accepted, with the reason in the ledger. Commit both files.".into()
        }
        BudgetOutcome::NothingToAccept => "Within budget, so there is nothing to accept.".into(),
    }
}

fn standings(report: &BudgetReport) -> Table {
    let row = |standing: &Standing| {
        let state = match standing.room() {
            Some(room) if standing.is_over() => format!("OVER by {:.2}%", -100.0 * room),
            Some(room) => format!("{:.1}% to spare", 100.0 * room),
            None if standing.measured.is_none() => "not checked".to_owned(),
            None => if standing.is_over() { "OVER" } else { "" }.to_owned(),
        };
        let name = if standing.is_function {
            Cell::Function(standing.name.clone())
        } else {
            (&*standing.name).into()
        };
        vec![
            name,
            standing.measured.map_or(String::new(), grouped).into(),
            ceiling(standing).into(),
            state.into(),
        ]
    };
    let has_both = report.backend != BackendName::NATIVE
        && report.standings.iter().any(|standing| standing.name.starts_with(NATIVE_PREFIX));
    let backends = format!("{}{}", report.backend, if has_both { " and native" } else { "" });
    let title = match report.iterations {
        Some(count) => format!("{backends}, {}", plural(count as usize, "iteration")),
        None => backends,
    };
    let columns = [
        (&*title, Role::Name),
        ("measured", Role::Number),
        ("ceiling", Role::Number),
        ("", Role::Text),
    ];
    let is_zero = |standing: &&Standing| standing.measured == Some(0) && standing.was.is_none();
    Table::new(columns, report.standings.iter().filter(|each| !is_zero(each)).map(row))
}

fn grown(rows: &[Growth], namespace: &[String]) -> Block {
    let rows = &rows[..rows.len().min(SHOWN_FUNCTIONS)];
    let names = shorten(rows.iter().map(|row| &*row.function), namespace);
    let row = |(row, name): (&Growth, String)| {
        let change = row.before.map_or("new among the top".to_owned(), |before| {
            relative_change(before as i64, row.after as i64)
        });
        vec![
            Cell::Function(name),
            row.before.map_or(String::new(), grouped).into(),
            grouped(row.after).into(),
            change.into(),
        ]
    };
    let title = format!("grew in {}", rows[0].metric);
    let columns = [
        (&*title, Role::Name),
        ("before", Role::Number),
        ("now", Role::Number),
        ("change", Role::Number),
    ];
    Block::Table(Table::new(columns, rows.iter().zip(names).map(row)))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use twinprof_model::profile::BackendName;

    use super::*;
    use crate::render::Format;

    fn measured(workload: &str, count: u64) -> WorkloadBudget {
        let is_breached = count > 100;
        let name = "instructions".to_owned();
        let report = BudgetReport {
            ships: None,
            backend: BackendName("v8"),
            namespace: Vec::new(),
            iterations: None,
            outcome: if is_breached { BudgetOutcome::Over } else { BudgetOutcome::Within },
            standings: vec![Standing {
                name,
                is_function: false,
                ceiling: 100,
                measured: Some(count),
                has_slack: count < 99,
                was: None,
                caveat: None,
            }],
            grown: Vec::new(),
            moves: Vec::new(),
            unchecked: None,
            output_differs: false,
            is_breached,
        };
        WorkloadBudget { workload: workload.to_owned(), report: Ok(report), caveats: Vec::new() }
    }

    fn unchecked(workload: &str) -> WorkloadBudget {
        WorkloadBudget {
            report: Err(anyhow::anyhow!("it does not build").into()),
            ..measured(workload, 0)
        }
    }

    fn rendered(each: Vec<WorkloadBudget>) -> (String, Value) {
        let reports = BudgetReports { each, has_other_budgets: false, caveats: Vec::new() };
        (reports.render(Format::Text), serde_json::to_value(reports.json()).unwrap())
    }

    #[test]
    fn several_budgets_lead_with_the_answer_and_advice_names_the_workload() {
        let (text, json) = rendered(vec![measured("a", 50), measured("b c", 150)]);
        assert!(text.starts_with("OVER BUDGET: b c. 1 of 2 passed.\n"), "{text}");
        assert!(
            text.ends_with("accept -w 'b c' --why \"the reason\"\n") && !text.contains("tighten")
        );
        assert_eq!((&json["workload"], &json["breached"]), (&json!("a"), &json!(true)));

        let (alone, _) = rendered(vec![measured("a", 50)]);
        assert!(alone.starts_with("a: Within budget.\n\n  v8 ") && alone.ends_with("tighten\n"));
    }

    #[test]
    fn a_budget_that_was_not_checked_never_reads_as_passed() {
        let (text, json) = rendered(vec![unchecked("a"), measured("b", 99)]);
        assert!(text.starts_with("NOT CHECKED: a. 1 of 2 passed.\n"), "{text}");
        assert!(text.contains("a: NOT CHECKED.\nit does not build\n"));
        assert_eq!((&json["checked"], &json["workload"]), (&json!(false), &json!("b")));
        let first = ["checked", "reason", "breached"].map(|key| json["workloads"][0][key].clone());
        assert_eq!(first, [json!(false), json!("it does not build"), Value::Null]);
    }
}
