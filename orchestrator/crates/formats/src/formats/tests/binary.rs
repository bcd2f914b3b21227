//! A perf.data made by hand from perf's documented layout, whole and damaged.

use proptest::prelude::*;

use super::*;

fn words(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn record(kind: u64, misc: u64, body: &[u8]) -> Vec<u8> {
    [&words(&[kind | misc << 32 | (body.len() as u64 + 8) << 48])[..], body].concat()
}

/// One process with one mapping, and a sample in it, one in the kernel under it, and one elsewhere.
fn records() -> Vec<u8> {
    const PROCESS: u64 = 7 | 7 << 32;
    let [in_kernel, in_user] = [-128_i64 as u64, -512_i64 as u64];
    [
        record(1, 2, &[&words(&[PROCESS, 0x1000, 0x1000, 0])[..], b"/no/app\0"].concat()),
        record(9, 2, &words(&[0x1010, PROCESS, 300, 3, in_user, 0x1010, 0x1800])),
        record(9, 1, &words(&[1 << 63, PROCESS, 20, 4, in_kernel, 1 << 63, in_user, 0x1010])),
        record(9, 2, &words(&[0x9000, PROCESS, 1, 2, in_user, 0x9000])),
    ]
    .concat()
}

fn perf_data() -> Vec<u8> {
    file_of(&records())
}

fn file_of(data: &[u8]) -> Vec<u8> {
    const IP_TID_CALLCHAIN_PERIOD: u64 = 1 | 2 | 32 | 256;
    let event = words(&[1 | 64 << 32, 0, 1000, IP_TID_CALLCHAIN_PERIOD, 0, 0, 0, 0, 0, 0]);
    let header = words(&[104, 80, 104, 80, 184, data.len() as u64, 0, 0, 0, 0, 0, 0]);
    [&b"PERFILE2"[..], &header, &event, data].concat()
}

fn zstd(bytes: &[u8]) -> Vec<u8> {
    let mut packed = Vec::with_capacity(60_000);
    zstd_safe::compress(&mut packed, bytes, 1).unwrap();
    packed
}

#[test]
fn call_chains_are_followed_through_the_mappings() {
    let expected = [
        ("[unknown in app] ; [kernel]", 20.0),
        ("[unknown in app] ; [unknown in app]", 300.0),
        ("[unknown]", 1.0),
    ];
    let packed = zstd(&records());
    let (first, second) = packed.split_at(20);
    let padded = [&words(&[second.len() as u64])[..], second, &[0; 5]].concat();
    for data in [records(), [record(81, 0, first), record(83, 0, &padded)].concat()] {
        assert_stacks(&read(file_of(&data)), "period", &expected);
    }
}

#[test]
fn lost_samples_weigh_as_much_as_the_others_and_count_once() {
    let [lost, summed_up] = [record(2, 0, &words(&[0, 2])), record(13, 0, &words(&[3]))];
    let filtered = record(13, 1 << 15, &words(&[50]));
    for (more, weight) in [(lost.clone(), 214.0), ([lost, summed_up, filtered].concat(), 321.0)] {
        let profile = read(file_of(&[records(), more].concat()));
        assert_eq!(stacks(&profile, "period")[0], ("[lost]".to_owned(), weight));
        assert_eq!(profile.sample_count(profile.default_metric()), Some(3));
    }
}

#[test]
fn anonymous_code_is_named_from_the_perf_map_beside_the_file() {
    const PROCESS: u64 = 7 | 7 << 32;
    let records = [
        record(1, 2, &[&words(&[PROCESS, 0x1000, 0x1000, 0])[..], b"//anon\0\0"].concat()),
        record(9, 2, &words(&[0x1010, PROCESS, 300, 3, -512_i64 as u64, 0x1010, 0x1800])),
    ];
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("perf-7.map"), "1000 20 JS:spin-0-turbofan\n").unwrap();
    let profile = decode(&file_of(&records.concat())[..], Some(&folder.path().join("perf.data")));
    let expected = [("[unknown in perf-7.map] ; JS:spin-0-turbofan", 300.0)];
    assert_stacks(&profile.unwrap(), "period", &expected);
}

#[test]
fn a_record_that_would_fill_the_memory_is_refused() {
    let bomb = record(81, 0, &zstd(&vec![0; 1 << 20]).repeat(100));
    let trace = record(71, 0, &words(&[1 << 45, 0, 0, 0, 0]));
    for (data, cause) in [(bomb, "which is the limit"), (trace, "or corrupt")] {
        assert!(format!("{:#}", decode(&file_of(&data)[..], None).unwrap_err()).contains(cause));
    }
}

#[test]
fn a_section_larger_than_the_file_is_refused_before_anything_is_allocated_for_it() {
    let mut file = perf_data();
    file[32..40].copy_from_slice(&(1_u64 << 50).to_le_bytes());
    assert!(format!("{:#}", decode(&file[..], None).unwrap_err()).contains("cut short at byte"));
}

/// Found by fuzzing: the crate reserved room for as many events as the file claimed.
#[test]
fn a_count_of_events_that_the_file_cannot_hold_is_refused() {
    let mut file = perf_data();
    file[73] = 1 << 4;
    file.extend(words(&[file.len() as u64 + 16, 8, 0x7fff_ffff | 64 << 32]));
    let pipe =
        [&b"PERFILE2"[..], &words(&[16]), &record(80, 0, &words(&[12, 0x7fff_ffff]))].concat();
    for file in [file, pipe] {
        assert!(format!("{:#}", decode(&file[..], None).unwrap_err()).contains("or corrupt"));
    }
}

#[test]
fn a_pipe_that_ends_inside_a_record_is_refused() {
    let file = [&b"PERFILE2"[..], &words(&[16]), &record(9, 2, &[0; 40])[..30]].concat();
    assert!(format!("{:#}", decode(&file[..], None).unwrap_err()).contains("cut short at byte 46"));
}

proptest! {
    #![proptest_config(twinprof_model::seeded_proptest!(3000))]
    #[test]
    fn a_mutated_perf_data_is_refused_or_has_a_total(
        damage in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..4),
    ) {
        let mut bytes = perf_data();
        prop_assert!(decode(&bytes[..], None).is_ok());
        for (place, byte) in damage {
            *place.get_mut(&mut bytes) = byte;
        }
        if let Ok(profile) = decode(&bytes[..], None) {
            prop_assert!(profile.total(profile.default_metric()) >= Some(0));
        }
    }
}
