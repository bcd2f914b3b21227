//! The HTML report: one page that holds its own style, script and data.

mod data;
mod plots;

pub use data::PageData;
use data::PageViews;
pub use plots::plots;

use super::{Page, Report, markup};
use crate::analysis::{Graph, Lines, Summary};

/// The page's JavaScript modules. Each imports only those before it.
const MODULES: [&str; 19] = [
    include_str!("data.js"),
    include_str!("address.js"),
    include_str!("changes.js"),
    include_str!("format.js"),
    include_str!("names.js"),
    include_str!("dom.js"),
    include_str!("table.js"),
    include_str!("colours.js"),
    include_str!("flame-tree.js"),
    include_str!("flame-paint.js"),
    include_str!("flame-text.js"),
    include_str!("flame.js"),
    include_str!("functions.js"),
    include_str!("callers.js"),
    include_str!("details.js"),
    include_str!("diff.js"),
    include_str!("backends.js"),
    include_str!("switches.js"),
    include_str!("main.js"),
];

/// Gathers the page's views one at a time, so that their profiles need not all be in memory.
#[derive(Default)]
pub struct HtmlPage(PageViews);

impl HtmlPage {
    /// Adds the view for one setting of the page's switches. The page opens on the first view.
    pub fn add_view(&mut self, summary: &Summary, graph: &Graph) {
        self.0.add(summary, graph);
    }

    pub fn add_details(&mut self, lines: &Lines) {
        self.0.details.push(lines.json());
    }

    pub fn finish(self, report: &Report) -> String {
        let data = PageData::new(self.0, report);
        fill(include_str!("page.html"), |name| {
            Some(match name {
                "title" => markup::escape(&report.title()),
                "style" => include_str!("page.css").to_owned(),
                "data" => markup::json_in_script(&data),
                "script" => script(),
                _ => return None,
            })
        })
    }
}

/// Replaces each `{{name}}` in one pass, since a user's text may look like a placeholder.
fn fill(template: &str, value: impl Fn(&str) -> Option<String>) -> String {
    let filled =
        |piece: &str| piece.split_once("}}").and_then(|(name, rest)| Some(value(name)? + rest));
    template.split("{{").map(|piece| filled(piece).unwrap_or_else(|| piece.to_owned())).collect()
}

/// The modules as one script, which a page can hold.
fn script() -> String {
    let lines = MODULES
        .iter()
        .flat_map(|module| module.lines())
        .filter(|line| !line.starts_with("import "));
    lines.flat_map(|line| [line.strip_prefix("export ").unwrap_or(line), "\n"]).collect()
}
