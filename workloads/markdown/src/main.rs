//! Renders a varied Markdown document to HTML with pulldown-cmark.

mod document;

use pulldown_cmark::{Options, Parser, html};

const SECTIONS: usize = 400;
const PASSES: usize = 64;

twinprof_shim::workload!(run);

fn run() -> String {
    let text = twinprof_shim::setup(|| document::generate(twinprof_shim::size(SECTIONS)));
    let options = Options::ENABLE_TABLES
        | Options::ENABLE_FOOTNOTES
        | Options::ENABLE_STRIKETHROUGH
        | Options::ENABLE_TASKLISTS
        | Options::ENABLE_SMART_PUNCTUATION;

    let mut page = String::new();
    for _ in 0..PASSES {
        page = String::new();
        html::push_html(&mut page, Parser::new_ext(&text, options));
    }
    page
}
