use std::hint::black_box;
use std::time::{Duration, Instant};

use criterion::{criterion_group, criterion_main, BatchSize, BenchmarkId, Criterion, Throughput};
use mylib::{boxes, spin, work, Costly, STEPS};

fn loops(c: &mut Criterion) {
    let _for_all = Costly::make();
    c.bench_function("plain", |b| {
        let _for_this = Costly::make();
        b.iter(work)
    });
    let mut group = c.benchmark_group("left out");
    group.sample_size(10).measurement_time(Duration::from_secs(1));
    group.bench_function("large drop", |b| b.iter_with_large_drop(Costly::from_work));
    group.bench_function("by value", |b| {
        b.iter_batched(Costly::make, |input| (work(), input), BatchSize::SmallInput)
    });
    group.bench_function("by reference", |b| {
        b.iter_batched_ref(Costly::make, |_| Costly::from_work(), BatchSize::PerIteration)
    });
    group.bench_function("custom", |b| {
        b.iter_custom(|iterations| {
            let timed = |_| {
                let _input = Costly::make();
                let started = Instant::now();
                black_box(work());
                started.elapsed()
            };
            (0..iterations).map(timed).sum()
        })
    });
    group.finish();
    let mut group = c.benchmark_group("counted");
    group.bench_function("output", |b| b.iter(Costly::from_work));
    group.bench_function("input", |b| {
        b.iter_batched(Costly::make, |_| work(), BatchSize::LargeInput)
    });
}

fn inputs(c: &mut Criterion) {
    let mut group = c.benchmark_group("sizes");
    for times in [1, 3] {
        group.throughput(Throughput::Elements(times * STEPS));
        group.bench_with_input(BenchmarkId::new("spin", times), &times, |b, times| {
            b.iter(|| spin(times * STEPS))
        });
    }
    group.bench_function(BenchmarkId::from_parameter("boxes"), |b| b.iter(|| boxes(7)));
    group.finish();
    let by_full_path = concat!(env!("CARGO_MANIFEST_DIR"), "/src/lib.rs");
    assert_eq!(std::fs::read("src/lib.rs").unwrap(), std::fs::read(by_full_path).unwrap());
    c.bench_function("plain", |b| b.iter(work));
}

criterion_group!(plain, loops);
criterion_group! {
    name = configured;
    config = Criterion::default().sample_size(20).without_plots();
    targets = inputs
}
criterion_main!(plain, configured);
