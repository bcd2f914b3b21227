//! Generates the same varied Markdown document on every target.

const WORDS: [&str; 16] = [
    "parser",
    "the",
    "of",
    "allocation",
    "a",
    "naïve",
    "buffer",
    "reads",
    "every",
    "line",
    "and",
    "it's",
    "inline",
    "table",
    "größe",
    "then",
];

pub fn generate(sections: usize) -> String {
    let mut writer = Writer { state: 1, text: String::new() };
    for section in 0..sections {
        writer.section(section);
    }
    writer.text
}

struct Writer {
    state: u64,
    text: String,
}

impl Writer {
    fn below(&mut self, limit: usize) -> usize {
        self.state = self.state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.state >> 40) as usize % limit
    }

    fn section(&mut self, number: usize) {
        let heading = "#".repeat(1 + self.below(3)) + " ";
        self.line(&heading, 4, number);
        for _ in 0..4 {
            self.text.push('\n');
            self.block(number);
        }
        self.text += &format!("\n[ref{number}]: https://example.com/{number} \"Title\"\n\n");
        self.line(&format!("[^{number}]: "), 8, number);
        self.text.push('\n');
    }

    fn block(&mut self, section: usize) {
        let prefixes: &[&str] = match self.below(9) {
            0 => &["- ", "  - ", "  - ", "- [x] ", "- [ ] "],
            1 => &["1. ", "2. ", "   ", "3. "],
            2 => &["> ", "> ", "> > "],
            3 => return self.table(section),
            4 => return self.text += "```rust\nfn less(a: &u8) -> bool {\n    *a < 7\n}\n```\n",
            5 => return self.text += "<div class=\"note\">\n<p>Raw HTML</p>\n</div>\n\n---\n",
            _ => &["", "", "", ""],
        };
        for prefix in prefixes {
            let words = 5 + self.below(10);
            self.line(prefix, words, section);
        }
    }

    fn table(&mut self, section: usize) {
        self.text += "| name | value | note |\n|:--|--:|:-:|\n";
        for row in 0..2 + self.below(5) {
            let amount = self.below(10_000);
            self.line(&format!("| row {row} | {amount} | "), 3, section);
        }
    }

    fn line(&mut self, prefix: &str, words: usize, section: usize) {
        self.text += prefix;
        for _ in 0..words {
            let word = WORDS[self.below(WORDS.len())];
            let piece = match self.below(48) {
                0 | 1 => format!("*{word}* "),
                2 => format!("**{word}** "),
                3 | 4 => format!("`{word}()` "),
                5 => format!("[{word}](https://example.com/{word}?a=1&b=2) "),
                6 => format!("[{word}][ref{section}] "),
                7 => format!("~~{word}~~ "),
                8 => format!("{word}[^{section}] "),
                9 => format!("\"{word}\" &amp; \\* "),
                10 => format!("![{word}]({word}.png) "),
                _ => format!("{word} "),
            };
            self.text += &piece;
        }
        self.text += "end.\n";
    }
}
