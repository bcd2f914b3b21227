//! A damaged file is refused with the place and the cause, or else is consistent.

use proptest::prelude::*;
use twinprof_analysis::analysis::{View, summarize};

use super::*;

#[test]
fn each_kind_of_damage_is_named() {
    let deep = format!("{} 1", vec!["f"; 100_001].join(";"));
    for (text, phrase) in [
        (" \n".to_owned(), "is empty"),
        ("Dear reader,\nthis is a letter\nof 1999\n".to_owned(), "no known kind"),
        (r#"[{"a": 1}]"#.to_owned(), "JSON, but no known kind"),
        (r#"{"traceEvents": [{"ph": "X"}]}"#.to_owned(), "without a CPU profile"),
        (TRACE[..TRACE.len() / 2].to_owned(), "not a whole trace"),
        (format!("{} 1", "x".repeat(17 << 20)), "line 1 is longer"),
        (V8[..90].to_owned(), "cut short: EOF while parsing an object at line 2"),
        (V8.replace("[7, 5, 7]", "[7, 6, 7]"), "at sample 2: node 6 is missing"),
        (V8.replace(r#""parent": 5"#, r#""parent": 5, "children": [1]"#), "cycle"),
        (format!(r#"{{"head": {}{}}}"#, "[".repeat(10_000), "]".repeat(10_000)), "nests deeper"),
        (
            FIREFOX_55.replace("[null, 0, 0]", "[2, 0, 1]"),
            "at sample 1 of thread 1: stack 1 is its own caller",
        ),
        (FIREFOX_55.replace("[1, 2, null]", "[1, 3, null]"), "stack 3 is missing"),
        (FIREFOX_55.replace("[50, 1, 1]", "[50, 1]"), "differ in length"),
        (FIREFOX_55.replace("[50, 1, 1]", "[50, 1e300, 1]"), "too large"),
        (FIREFOX_70.replace(": 70", ": 78"), "version 78"),
        (FIREFOX_70.replace("[0, 1, 2]}}", "[0, 2, 2]}}"), "caller is missing"),
        (SPEEDSCOPE.replace("[[0, 1]", "[[0, 2]"), "in profile 1: at sample 1: frame 2 is missing"),
        (SPEEDSCOPE.replace(r#""C", "frame": 1"#, r#""C", "frame": 0"#), "event 3 closes frame 0"),
        ("a 9223372036854775807\nb 1\n".to_owned(), "at line 2: a value or its total is too large"),
        (PERF.replace(" 300 ", " 99999999999999999999 "), "too large"),
        ("a 1\rb 2\r".to_owned(), "carriage returns alone"),
        (
            FIREFOX_70
                .replace(r#""threads": ["#, &format!(r#""threads": [{}"#, "{},".repeat(100_000))),
            "100000 threads",
        ),
        (deep, "deeper than the limit"),
        (format!("a 1\n{} 1", "x".repeat(17 << 20)), "line 2 is longer"),
    ] {
        let error = format!(
            "{:#}",
            decode(text.as_bytes(), None).err().unwrap_or_else(|| panic!("{phrase}"))
        );
        assert!(error.contains(phrase), "no {phrase:?} in {error}");
    }
}

#[test]
fn a_gzip_bomb_is_refused_before_it_fills_the_memory() {
    let bomb = gzipped(&vec![0; 1 << 20]).repeat(200);
    let error = format!("{:#}", decode(&bomb[..], None).unwrap_err());
    assert!(error.contains("times its size"), "{error}");
}

proptest! {
    #![proptest_config(twinprof_model::seeded_proptest!(4000))]
    #[test]
    fn a_mutated_file_is_refused_or_adds_up(
        sample in prop::sample::select(&ALL[..]),
        edits in prop::collection::vec((any::<prop::sample::Index>(), 0..3_usize, "[-0-9e.;:, \t\n\\[\\](){}\"]{0,2}|null|1e400"), 1..4),
    ) {
        let mut bytes = sample.as_bytes().to_vec();
        prop_assert!(decode(&bytes[..], None).is_ok());
        for (place, removed, inserted) in edits {
            let start = place.index(bytes.len());
            bytes.splice(start..(start + removed).min(bytes.len()), inserted.bytes());
        }
        if let Ok(profile) = decode(&bytes[..], None) {
            let summary = summarize(&profile, &View::default()).unwrap();
            prop_assert_eq!(summary.rows.iter().map(|row| row.charged).sum::<i64>() + summary.outside, summary.total);
        }
    }
}
