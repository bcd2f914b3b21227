//! Draws flame graphs as one SVG image, without scripts. Each frame's figures are its tooltip.

use std::collections::BTreeSet;

use super::names::shorten;
use super::numbers::{amount, percent, relative_change};
use super::{markup, origin};
use crate::analysis::{Flame, FlameNode, Graph, LIBRARY};

const WIDTH: f64 = 1200.0;
const MARGIN: f64 = 12.0;
const ROW: f64 = 18.0;
const CHARACTER: f64 = 6.7;

/// The colours are lightened from Okabe and Ito's palette, which the colour-blind can tell apart.
const COLOURS: [(&str, &str); 13] = [
    (LIBRARY, "#8ccbf0"),
    ("allocation", "#f0b84c"),
    ("copy", "#f3ea7b"),
    ("drop", "#e0a9c8"),
    ("hashing", "#c3b5ee"),
    ("formatting", "#c9dc9a"),
    ("kernel", "#ee9a66"),
    ("host", "#ee9a66"),
    ("javascript", "#f7d98b"),
    ("glue", "#d9c3a0"),
    ("gc", "#d98f8f"),
    ("engine", "#ee9a66"),
    ("std", "#cfd4da"),
];
const OTHER_COLOUR: &str = "#e6e8eb";
const DEPENDENCY_COLOUR: &str = "#74d0b4";
const LESS: [f64; 3] = [86.0, 170.0, 233.0];
const MORE: [f64; 3] = [240.0, 140.0, 50.0];
const UNCHANGED: f64 = 232.0;

pub fn flame_graphs(graphs: &[Graph]) -> String {
    let mut canvas = Canvas { body: String::new(), top: MARGIN };
    for graph in graphs {
        canvas.graph(graph);
    }
    let (body, height) = (canvas.body, canvas.top);
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" viewBox=\"0 0 {WIDTH} {height}\" \
         font-family=\"ui-monospace, Menlo, monospace\" font-size=\"11\" fill=\"#14181f\">\n\
         <rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n{body}</svg>\n"
    )
}

/// What the graph does not show.
pub fn omissions(flame: &Flame) -> Vec<String> {
    let share = |share: f64| {
        if share < 0.0005 { "Under 0.1%".to_owned() } else { format!("{:.1}%", 100.0 * share) }
    };
    let mut sentences = Vec::new();
    if flame.pruned > 0.0 {
        sentences.push(format!(
            "{} of the total goes on into frames that are pruned, being too narrow or too deep; \
             the frames drawn are as wide as they should be.",
            share(flame.pruned)
        ));
    }
    if flame.vanished > 0.0 {
        sentences.push(format!(
            "{} of the earlier total was in frames that are gone, and so have no width.",
            share(flame.vanished)
        ));
    }
    if flame.has_negative_values {
        sentences.push("Negative values are left out.".to_owned());
    }
    sentences
}

struct Canvas {
    body: String,
    /// The y coordinate of the next row.
    top: f64,
}

impl Canvas {
    fn graph(&mut self, graph: &Graph) {
        let Graph { flame, metric, .. } = graph;
        let totals = flame
            .before_total
            .into_iter()
            .chain([flame.total])
            .map(|total| amount(total as f64, metric));
        let heading = origin(graph.facts.as_ref(), &graph.selection, metric).join(" · ");
        self.line(
            &format!("{heading} · {}", Vec::from_iter(totals).join(" → ")),
            "font-size=\"14\" font-weight=\"bold\"",
        );
        if flame.nodes.is_empty() {
            self.line("The profile is empty: there is nothing to draw.", "");
        }
        match flame.before_total {
            Some(_) => self.legend([
                ("less than before", by_change(2, 1)),
                ("the same", by_change(1, 1)),
                ("more; `twinprof diff` says which changes are beyond noise", by_change(1, 2)),
            ]),
            None => {
                let kinds = BTreeSet::from_iter(
                    flame.nodes.iter().map(|node| &*graph.labels[node.label].1),
                );
                self.legend(kinds.into_iter().map(|kind| (kind, by_kind(kind).to_owned())));
            }
        }
        let names = shorten(graph.labels.iter().map(|(name, _)| &**name), &graph.namespace);
        let rows = flame.nodes.iter().map(|node| node.depth + 1).max().unwrap_or(0);
        self.top += ROW * rows as f64;
        for node in &flame.nodes {
            self.frame(graph, node, &names[node.label]);
        }
        for sentence in omissions(flame) {
            self.line(&sentence, "");
        }
        self.top += ROW;
    }

    fn line(&mut self, text: &str, attributes: &str) {
        self.top += ROW;
        self.body += &format!(
            "<text x=\"{MARGIN}\" y=\"{}\" {attributes}>{}</text>\n",
            self.top - 4.0,
            markup::escape(text)
        );
    }

    fn legend<'a>(&mut self, entries: impl IntoIterator<Item = (&'a str, String)>) {
        let mut left = WIDTH;
        for (text, colour) in entries {
            let width = 30.0 + CHARACTER * text.chars().count() as f64;
            if left + width > WIDTH {
                (left, self.top) = (MARGIN, self.top + ROW);
            }
            let (y, text) = (self.top - 12.0, markup::escape(text));
            self.body += &format!(
                "<rect x=\"{left}\" y=\"{y}\" width=\"11\" height=\"11\" fill=\"{colour}\"/><text x=\"{}\" y=\"{}\">{text}</text>\n",
                left + 15.0,
                y + 9.5
            );
            left += width;
        }
        self.top += ROW / 2.0;
    }

    fn frame(&mut self, graph: &Graph, node: &FlameNode, short_name: &str) {
        let ((name, kind), total) = (&graph.labels[node.label], graph.flame.total);
        let scale = (WIDTH - 2.0 * MARGIN) / total as f64;
        let (x, width) = (MARGIN + node.start as f64 * scale, node.value as f64 * scale);
        let y = self.top - ROW * (node.depth + 1) as f64;
        let colour =
            node.before.map_or(by_kind(kind).to_owned(), |before| by_change(before, node.value));
        let change = node
            .before
            .map_or(String::new(), |before| format!(", {}", relative_change(before, node.value)));
        let title = format!(
            "{name} ({kind}): {}, {}%{change}",
            amount(node.value as f64, &graph.metric),
            percent(node.value as f64, total)
        );
        self.body += &format!(
            "<g><title>{}</title><rect x=\"{x:.2}\" y=\"{y}\" width=\"{:.2}\" height=\"17\" rx=\"2\" fill=\"{colour}\"/>",
            markup::escape(&title),
            (width - 0.5).max(width / 2.0),
        );
        let room = ((width - 6.0) / CHARACTER) as usize;
        if room >= 4 {
            let endings = [0]
                .into_iter()
                .chain(short_name.match_indices("::").map(|(at, _)| at + 2))
                .map(|start| &short_name[start..]);
            let fitting =
                endings.clone().find(|ending| ending.chars().count() <= room).or(endings.last());
            let text = markup::escape(&super::text_table::without_middle(
                fitting.unwrap_or(short_name),
                room,
            ));
            self.body += &format!("<text x=\"{:.2}\" y=\"{}\">{text}</text>", x + 3.0, y + 12.5);
        }
        self.body += "</g>\n";
    }
}

fn by_kind(kind: &str) -> &'static str {
    let known = COLOURS.iter().find(|(known, _)| *known == kind).map(|(_, colour)| *colour);
    known.unwrap_or(if kind == "other" { OTHER_COLOUR } else { DEPENDENCY_COLOUR })
}

/// Picks the colour of a change, which is strongest when the value has halved or doubled.
fn by_change(before: i64, after: i64) -> String {
    let strength = (after as f64 / before as f64).log2().clamp(-1.0, 1.0);
    let channels = (if strength < 0.0 { LESS } else { MORE })
        .map(|end| (UNCHANGED + (end - UNCHANGED) * strength.abs()) as u8);
    format!("#{}", String::from_iter(channels.map(|channel| format!("{channel:02x}"))))
}
