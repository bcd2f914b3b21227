//! The HTML report: one page that holds its own style, script and data.

mod data;

use super::{Report, markup};
use crate::analysis::{Graph, Summary};
pub use data::PageData;
use data::PageViews;

/// Each needs only those before it.
const MODULES: [&str; 16] = [
    include_str!("data.js"),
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
    include_str!("diff.js"),
    include_str!("backends.js"),
    include_str!("switches.js"),
    include_str!("main.js"),
];

/// Gathers the page's views one at a time, so that their profiles need not all be in memory.
#[derive(Default)]
pub struct HtmlPage(PageViews);

impl HtmlPage {
    /// One setting of the page's switches. The first is shown first.
    pub fn add_view(&mut self, summary: &Summary, graph: &Graph) {
        self.0.add(summary, graph);
    }

    pub fn finish(self, report: &Report) -> String {
        let data = PageData::new(self.0, report);
        // In one pass, since a name may look like a placeholder.
        let pieces =
            include_str!("page.html").split("{{").map(|piece| match piece.split_once("}}") {
                Some(("title", rest)) => markup::escape(&report.title()) + rest,
                Some(("style", rest)) => include_str!("page.css").to_owned() + rest,
                Some(("data", rest)) => markup::json_in_script(&data) + rest,
                Some(("script", rest)) => script() + rest,
                _ => piece.to_owned(),
            });
        pieces.collect()
    }
}

/// The modules as one script, which a page can hold.
fn script() -> String {
    let lines = MODULES
        .iter()
        .flat_map(|module| module.lines())
        .filter(|line| !line.starts_with("import "));
    lines.flat_map(|line| [line.strip_prefix("export ").unwrap_or(line), "\n"]).collect()
}
