//! How output may look where it goes: its width, and its colours.

use std::io::{IsTerminal, stdout};
use std::os::fd::AsFd;

use anstyle::{AnsiColor, Style};

pub const BOLD: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();
pub const COMMAND: Style = AnsiColor::Cyan.on_default();

const NARROWEST: usize = 40;

#[derive(Clone, Copy)]
pub struct Look {
    pub width: usize,
    pub has_color: bool,
}

impl Look {
    /// The look of output that goes to a pipe or a file.
    pub const PLAIN: Self = Self { width: 100, has_color: false };

    pub fn of_stdout() -> Self {
        Self {
            width: width_of(stdout()).unwrap_or(Self::PLAIN.width),
            has_color: anstream::AutoStream::choice(&stdout()) != anstream::ColorChoice::Never,
        }
    }

    pub fn paint(self, text: &str, style: Style) -> String {
        if self.has_color && !text.is_empty() {
            format!("{style}{text}{style:#}")
        } else {
            text.to_owned()
        }
    }
}

/// Returns the width that `COLUMNS` gives, or else the terminal's. A pipe or a file has none.
pub fn width_of(stream: impl AsFd) -> Option<usize> {
    let given = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    let own = rustix::termios::tcgetwinsize(stream).ok().map(|size| usize::from(size.ws_col));
    given.into_iter().chain(own).find(|width| *width > 0).map(|width| width.max(NARROWEST))
}

/// Sets whether this process uses colour. With `Auto`, `NO_COLOR`, a pipe or a dumb terminal turns
/// it off.
pub fn choose_color(choice: clap::ColorChoice) {
    match choice {
        clap::ColorChoice::Auto => {}
        clap::ColorChoice::Always => anstream::ColorChoice::Always.write_global(),
        clap::ColorChoice::Never => anstream::ColorChoice::Never.write_global(),
    }
}

/// Whether a line on stderr can be written over.
pub fn can_redraw() -> bool {
    std::io::stderr().is_terminal() && std::env::var("TERM").is_ok_and(|name| name != "dumb")
}
