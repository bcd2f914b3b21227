//! Writes a report of one capture, or of two.

use std::borrow::Cow;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use indexmap::IndexSet;
use twinprof_analysis::analysis::{
    self, GraphLimits, Scope, View, compare_backends, graph, labels_of, select, summarize,
};
use twinprof_analysis::render::{self, HtmlPage, Report};
use twinprof_measure::project::captures::Capture;
use twinprof_measure::project::last_trial;
use twinprof_model::profile::{Caveat, CaveatKind, Metric, Profile, Selection};
use twinprof_model::system::say;
use twinprof_model::system::text::shell_word;
use twinprof_platform::{Os, System};

use super::open::{Part, Stored, native_first, open, open_both, pair};
use super::outputs::write_one;
use super::summarize::summaries;
use super::{lines, size, why};

const SVG_NODES: usize = 4000;
/// What all the views of a page may hold together. With these it stays under 2 MB.
const PAGE_NODES: usize = 24_000;
const PAGE_CALLS: usize = 10_000;
const PAGE_FUNCTIONS: usize = 5_000;
const MOST_ROWS: usize = 1000;
const MOST_PHASES: usize = 12;
const WITH_LINES: usize = 20;
const WITH_MACHINE_CODE: usize = 4;
const MOST_INSTRUCTIONS: usize = 600;

enum Kind {
    Html,
    Markdown,
    Svg,
}

impl Kind {
    fn of(output: &Path) -> Result<Self> {
        Ok(match &*output.extension().unwrap_or_default().to_string_lossy().to_lowercase() {
            "html" | "htm" => Self::Html,
            "md" | "markdown" => Self::Markdown,
            "svg" => Self::Svg,
            _ => bail!(
                "cannot tell what to write to {}; end its name in .html, .md or .svg",
                output.display()
            ),
        })
    }
}

pub struct Request<'a> {
    /// The capture to report on, which is the earlier one if `later` is given.
    pub capture: &'a Capture,
    pub later: Option<&'a Capture>,
    pub part: Part,
    pub view: View,
    pub output: &'a Path,
    /// Whether a page may hold the text of the source.
    pub has_source: bool,
    pub command: &'a [String],
}

pub fn report(
    Request { capture, later, part, view, output, has_source, command }: Request,
) -> Result<()> {
    let kind = Kind::of(output)?;
    let [earlier, stored] = match later {
        Some(later) => open_both([capture, later], &part)?,
        None => [Vec::new(), open(capture, &part)?],
    };
    let (pairs, unpaired) = later
        .map(|later| pair([capture, later], &earlier, &stored))
        .transpose()?
        .unwrap_or_default();
    let shown = view.having_metric(stored.iter().collect(), |stored| &stored.profile)?;
    let before = |after: &Profile| {
        pairs.iter().find(|pair| std::ptr::eq(pair.after, after)).map(|pair| pair.before)
    };
    let sides =
        Vec::from_iter(shown.iter().map(|stored| (&stored.profile, before(&stored.profile))));

    let rows = View {
        top: if let Kind::Html = kind { Some(MOST_ROWS) } else { view.top },
        ..view.clone()
    };
    let mut diff = later.map(|_| analysis::diff(&pairs, &rows)).transpose()?;
    if let Some(diff) = &mut diff {
        let is_cut = matches!(kind, Kind::Html)
            && diff
                .comparisons
                .iter()
                .any(|compared| compared.changed + compared.unchanged > MOST_ROWS);
        diff.caveats.extend(unpaired.into_iter().chain(is_cut.then(rows_left_out)));
        diff.caveats
            .iter()
            .filter(|caveat| caveat.kind.comes_first())
            .for_each(|caveat| say(format_args!("! {caveat}")));
    }
    let described = || {
        anyhow::Ok(Report {
            summaries: summaries(&stored, &[], &rows)?,
            backends: native_first(&stored).ok().and_then(|profiles| {
                compare_backends(&profiles, &View { metric: None, ..rows.clone() }).ok()
            }),
            profiles: earlier
                .iter()
                .chain(&stored)
                .map(|stored| (stored.path.display().to_string(), &stored.profile))
                .collect(),
            diff,
            command,
        })
    };
    let text = match kind {
        Kind::Markdown => render::write_up(&described()?),
        Kind::Html => {
            let mut page = page(&sides, &view)?;
            if add_details(&mut page, &stored, &view, has_source)? {
                say(
                    "The page holds the source of the costliest functions; --no-source leaves it out.",
                );
            }
            page.finish(&described()?)
        }
        Kind::Svg => {
            let graphs = sides.iter().map(|&(profile, before)| {
                graph(profile, before, &view, GraphLimits { nodes: SVG_NODES, calls: 0 })
            });
            render::flame_graphs(&graphs.collect::<Result<Vec<_>>>()?)
        }
    };
    let inputs = Vec::from_iter(earlier.iter().chain(&stored).map(|stored: &Stored| &*stored.path));
    write(&text, output, &inputs)
}

/// Writes up the last `ab`, without measuring again.
pub fn report_last_trial(output: &Path) -> Result<()> {
    ensure!(
        matches!(Kind::of(output)?, Kind::Markdown),
        "the last `ab` is written up as Markdown; end the name in .md"
    );
    write(&last_trial::markdown(output)?, output, &[])
}

fn write(text: &str, output: &Path, inputs: &[&Path]) -> Result<()> {
    write_one(output, inputs, |out| Ok(out.write_all(text.as_bytes())?))?;
    let next = match Kind::of(output)? {
        Kind::Markdown => "gh pr comment --body-file",
        Kind::Html | Kind::Svg => Os::OPENER,
    };
    let file = output.display().to_string();
    say(format_args!("Wrote {file}\nNext: {next} {}", shell_word(&file)));
    Ok(())
}

/// A view for each back end, phase, metric and scope. `view`'s own comes first.
fn page(sides: &[(&Profile, Option<&Profile>)], view: &View) -> Result<HtmlPage> {
    let size = |&(profile, before): &(&Profile, Option<&Profile>)| {
        let is_whole = profile.selection.phase.is_none() && profile.selection.thread.is_none();
        Some((size::of_capture(profile).filter(|_| is_whole)?, before.and_then(size::of_capture)))
    };
    let sizes = Vec::from_iter(sides.iter().filter_map(size));
    let sizes = sizes.iter().map(|(profile, before)| (profile, before.as_ref()));
    let mut plan = Vec::new();
    for (profile, before) in sides.iter().copied().chain(sizes) {
        let first =
            profile.metric(&Metric::SIZE.name).map_or_else(|| view.metric_in(profile), Ok)?;
        let others =
            profile.metrics().filter(|metric| *metric != first && !metric.is_sample_count());
        let scopes = [view.scope.clone()].into_iter().chain(other_scope(profile, view));
        let views = [first].into_iter().chain(others).flat_map(|metric| {
            scopes.clone().map(|scope| View {
                scope,
                metric: Some(metric.name.to_string()),
                ..view.clone()
            })
        });
        let views = Vec::from_iter(views);
        let [phases, _] = labels_of(profile);
        let phases = phases
            .into_iter()
            .filter(|_| profile.selection.phase.is_none())
            .take(MOST_PHASES)
            .map(Some);
        plan.extend(
            [None].into_iter().chain(phases).map(|phase| (profile, before, phase, views.clone())),
        );
    }
    let count: usize = plan.iter().map(|(.., views)| views.len()).sum();
    let limits = GraphLimits {
        nodes: (PAGE_NODES / count).max(300),
        calls: (PAGE_CALLS / count).clamp(200, 5000),
    };
    let top = Some((PAGE_FUNCTIONS / count).clamp(50, MOST_ROWS));

    let mut page = HtmlPage::default();
    for (profile, before, phase, views) in plan {
        let (profile, before) =
            (in_phase(profile, phase)?, before.and_then(|before| in_phase(before, phase).ok()));
        for view in views.into_iter().map(|view| View { top, ..view }) {
            page.add_view(
                &summarize(&profile, &view)?,
                &graph(&profile, before.as_deref(), &view, limits)?,
            );
        }
    }
    Ok(page)
}

/// Adds what `lines --asm` shows of the costliest functions, and says whether that has any source.
fn add_details(
    page: &mut HtmlPage,
    stored: &[Stored],
    view: &View,
    has_source: bool,
) -> Result<bool> {
    let (view, advice) =
        (View { top: Some(WITH_LINES), metric: None, ..view.clone() }, why::of_stored(stored));
    let mut costliest = Vec::new();
    // Another tool's file may name any source, and has no build to disassemble.
    for Stored { profile, .. } in stored.iter().filter(|stored| stored.profile.facts.is_some()) {
        costliest
            .extend(summarize(profile, &view)?.rows.into_iter().map(|row| row.name).enumerate());
    }
    costliest.sort();
    let names: IndexSet<String> = costliest.into_iter().map(|(_, name)| name).collect();
    let mut shows_source = false;
    for (rank, name) in names.iter().take(WITH_LINES).enumerate() {
        let Ok(mut found) = lines::annotate(stored, name, &view, &advice) else { continue };
        if rank < WITH_MACHINE_CODE {
            lines::add_machine_code(&mut found);
            found.machine_code.retain(|code| code.instructions.len() <= MOST_INSTRUCTIONS);
            found.machine_code.dedup_by_key(|code| code.backend);
        }
        for file in &mut found.files {
            file.text.take_if(|_| !has_source);
            shows_source |= file.text.is_some();
        }
        page.add_details(&found);
    }
    Ok(shows_source)
}

fn rows_left_out() -> Caveat {
    CaveatKind::RowsLeftOut.says(format!(
        "Only the {MOST_ROWS} functions that changed most are listed. `twinprof diff --top 0` has them all."
    ))
}

fn other_scope(profile: &Profile, view: &View) -> Option<Scope> {
    match view.scope {
        Scope::All => (!View::default().modules(profile).is_empty()).then_some(Scope::Recorded),
        _ => (!view.modules(profile).is_empty()).then_some(Scope::All),
    }
}

fn in_phase<'a>(profile: &'a Profile, phase: Option<&str>) -> Result<Cow<'a, Profile>> {
    let Some(phase) = phase else { return Ok(Cow::Borrowed(profile)) };
    let mut narrowed = profile.clone();
    select(
        &mut narrowed,
        &Selection { phase: Some(phase.to_owned()), thread: profile.selection.thread.clone() },
    )?;
    Ok(Cow::Owned(narrowed))
}
