use std::time::Duration;

use criterion::{criterion_group, Criterion};

fn without_its_data(c: &mut Criterion) {
    let data = std::fs::read("absent").expect("no data");
    c.bench_function("unknown", |b| b.iter(|| data.len()));
}

fn cases(c: &mut Criterion) {
    c.bench_function("panics", |b| b.iter(|| assert_eq!(mylib::work(), 0, "a wrong sum")));
    c.bench_function("hangs", |b| b.iter(|| mylib::spin(u64::MAX)));
    c.bench_function("spawns", |b| b.iter(|| std::thread::spawn(mylib::work).join()));
    c.bench_function("made up", |b| b.iter_custom(|n| Duration::from_micros(5 * n)));
    c.bench_function("fine", |b| b.iter(mylib::work));
}

criterion_group!(all, without_its_data, cases);

fn main() {
    all();
    Criterion::default().configure_from_args().final_summary();
}
