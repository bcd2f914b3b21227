//! Breaks text into lines that fit a window.

use unicode_width::UnicodeWidthStr;

use super::text::printable;

pub const INDENT: &str = "  ";
/// Longer lines of prose are hard to read, however wide the window.
pub const PROSE_WIDTH: usize = 100;

/// Wraps prose at its spaces. A command in backticks stays on one line if it fits on one, so that
/// it can be copied.
pub fn paragraph(text: &str, first_prefix: &str, room: usize) -> Vec<String> {
    let (mut pieces, mut start, mut is_quoted) = (Vec::new(), 0, false);
    for (place, mark) in text.match_indices([' ', '`']).chain([(text.len(), "")]) {
        if mark == "`" {
            is_quoted = !is_quoted;
        } else if !is_quoted || mark.is_empty() {
            let piece = &text[start..place];
            if piece.width() + INDENT.len() <= room {
                pieces.push(piece);
            } else {
                pieces.extend(piece.split(' '));
            }
            start = place + 1;
        }
    }
    wrap(pieces.into_iter(), " ", [first_prefix, INDENT], room)
}

/// Wraps pieces into lines. A piece too long for a line, such as a path, stays whole so that it can
/// be copied.
pub fn wrap<'a>(
    pieces: impl Iterator<Item = &'a str>,
    joiner: &str,
    [first_prefix, prefix]: [&str; 2],
    room: usize,
) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for piece in pieces.map(printable) {
        match lines.last_mut() {
            None => lines.push(format!("{first_prefix}{piece}")),
            Some(line)
                if line.width() + joiner.width() + piece.width() <= room
                    || line.ends_with(':') && piece.width() + prefix.len() > room =>
            {
                line.extend([joiner, &piece]);
            }
            Some(_) => lines.push(format!("{prefix}{piece}")),
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quoted_command_moves_to_the_next_line_whole_unless_no_line_holds_it() {
        let text = "It failed; run `twinprof budget set` first";
        assert_eq!(
            paragraph(text, "! ", 28),
            ["! It failed; run", "  `twinprof budget set`", "  first"]
        );
        assert_eq!(
            paragraph(text, "", 18),
            ["It failed; run", "  `twinprof budget", "  set` first"]
        );
        assert_eq!(paragraph("an open `quote here", "", 12), ["an open", "  `quote", "  here"]);
    }
}
