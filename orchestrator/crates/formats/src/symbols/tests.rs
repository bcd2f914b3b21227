//! Mach-O, on the files that scripts/make-macho-fixtures makes from `macho/program.rs`.

use std::path::{Path, PathBuf};

use object::{Object, ObjectSymbol};
use twinprof_model::profile::Metric;

use super::{NativeSymbols, Unstripped, by_debug_id, stripped};

const SOURCE: &str = include_str!("../../tests/macho/program.rs");

/// Copies fixtures to a folder of their own, in this order. The last is the program.
fn copied(files: &[(&str, &str)]) -> (tempfile::TempDir, PathBuf) {
    let (folder, mut last) = (tempfile::tempdir().unwrap(), PathBuf::new());
    for (fixture, name) in files {
        last = folder.path().join(name);
        std::fs::create_dir_all(last.parent().unwrap()).unwrap();
        std::fs::write(&last, read(fixture)).unwrap();
    }
    (folder, last)
}

fn read(fixture: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/macho").join(fixture)).unwrap()
}

const WITH_DSYM: [(&str, &str); 2] =
    [("program.dwarf", "app.dSYM/Contents/Resources/DWARF/app-123"), ("program", "app")];

fn line_with(text: &str) -> u32 {
    1 + SOURCE.lines().position(|line| line.contains(text)).unwrap() as u32
}

/// The innermost frames of all of `outer`'s instructions, with their lines.
fn frames_in_outer(path: &Path) -> Vec<Vec<(String, u32)>> {
    let data = std::fs::read(path).unwrap();
    let file = object::File::parse(&*data).unwrap();
    let outer =
        file.symbols().find(|it| it.is_definition() && it.name().unwrap().contains("5outer"));
    let mut symbols = NativeSymbols::new(&file, Some(path));
    let code = symbols.function_around(outer.unwrap().address()).unwrap();
    let named =
        |at| symbols.frames(at).iter().map(|it| (it.function.name.clone(), it.line)).collect();
    code.step_by(4).map(named).collect()
}

fn inlined_chain() -> Vec<(String, u32)> {
    vec![
        ("program::inlined".to_owned(), line_with("value ^ 0x")),
        ("program::outer".to_owned(), line_with("inlined(value)")),
    ]
}

#[test]
fn one_instruction_makes_a_difference_and_debug_info_makes_none() {
    let [program, other_instruction, other_lines] =
        ["program", "other-instruction", "other-lines"].map(read);
    assert_ne!(stripped(&program).hex(), stripped(&other_instruction).hex());
    assert!(program != other_lines);
    assert_eq!(stripped(&program).hex(), stripped(&other_lines).hex());
}

#[test]
fn an_inlined_function_gets_its_name_and_line_from_a_dsym_or_from_the_object_file() {
    for files in [WITH_DSYM, [("program.o", "program.o"), ("program", "app")]] {
        let (_folder, program) = copied(&files);
        let found = frames_in_outer(&program);
        assert!(found.contains(&inlined_chain()), "{files:?}: {found:?}");
    }
}

#[test]
fn another_builds_debug_info_is_not_used() {
    let (folder, program) =
        copied(&[WITH_DSYM[0], ("program.o", "other-lines.o"), ("other-lines", "app")]);
    let object = std::fs::File::open(folder.path().join("other-lines.o")).unwrap();
    object.set_modified(std::time::SystemTime::now() + std::time::Duration::from_secs(60)).unwrap();
    let found = frames_in_outer(&program);
    assert!(
        !found.is_empty() && found.iter().all(|it| *it == [("program::outer".to_owned(), 0)]),
        "{found:?}"
    );
}

#[test]
fn samplys_addresses_get_inlined_frames_from_a_dsym() {
    let (_folder, program) = copied(&WITH_DSYM);
    let data = read("program");
    let file = object::File::parse(&*data).unwrap();
    let id = String::from_iter(file.mach_uuid().unwrap().unwrap().map(|it| format!("{it:02X}")));
    let text = file.section_by_name("__text").unwrap();
    let (start, length) = object::ObjectSection::file_range(&text).unwrap();
    let addresses = Vec::from_iter((start as u32..(start + length) as u32).step_by(4));
    let chains = by_debug_id::look_up(&format!("{id}0"), &[program], &addresses).unwrap();
    let named = |chain: &Vec<super::SourceFrame>| {
        Vec::from_iter(chain.iter().map(|it| (it.function.name.clone(), it.line)))
    };
    assert!(chains.iter().map(named).any(|it| it == inlined_chain()), "{chains:?}");
}

#[test]
fn size_charges_every_byte_of_the_stripped_file_and_finds_the_static() {
    let (_folder, program) = copied(&WITH_DSYM);
    let anatomy = Unstripped::read(&program).unwrap().anatomy(None).unwrap();
    let (profile, bytes) = (&anatomy.profile, anatomy.shipped.len());
    assert!(bytes < read("program").len() && anatomy.has_debug_info && anatomy.has_names);
    assert_eq!(anatomy.sections.iter().map(|(_, bytes)| bytes).sum::<u64>(), bytes as u64);
    assert_eq!(profile.total(&Metric::SIZE), Some(bytes as i64));
    let bytes_of = |name: &str| {
        let is_leaf = |stack| {
            profile
                .frames(stack)
                .next()
                .is_some_and(|it| profile.function(it.function).name == name)
        };
        profile
            .weighted_stacks(&Metric::SIZE)
            .filter(|it| is_leaf(it.0))
            .map(|it| it.1)
            .sum::<i64>()
    };
    assert_eq!(bytes_of("program::TABLE"), 256);
    assert!(bytes_of("program::inlined") >= 4);
    assert!(!Unstripped::from(anatomy.shipped).anatomy(None).unwrap().has_names);
}

#[test]
fn a_macho_file_that_is_cut_short_never_equals_the_whole() {
    let (program, whole) = (read("program"), stripped(&read("program")).hex());
    for length in (0..1000).chain([program.len() / 4]) {
        assert_ne!(stripped(&program[..length]).hex(), whole, "{length}");
    }
}
