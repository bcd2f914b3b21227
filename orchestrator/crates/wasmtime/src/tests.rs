//! Counting against wasmtime's own fuel, and against call trees with nothing folded.

use std::collections::BTreeMap;

use proptest::prelude::*;
use twinprof_measure::instrument::{self, CountRequest};
use twinprof_measure::project::invocation::Invocation;
use twinprof_model::profile::{BuildFacts, Metric, Profile, ProfileBuilder, RunFacts};
use wasmtime::{Config, Engine, Instance, Module, Store};

use super::engine::{Compiled, Mode, engine, fuel_costs};
use super::entry::Entry;
use super::guest::instance::Guest;

/// What a call returned, and what it left in each exported memory.
type Effects = (Vec<String>, Vec<Vec<u8>>);

fn effects<T>(results: &[wasmtime::Val], store: &mut Store<T>, instance: Instance) -> Effects {
    let own =
        instance.exports(&mut *store).filter(|export| !export.name().starts_with("twinprof:"));
    let memories: Vec<_> = own.filter_map(|export| export.into_memory()).collect();
    let numbers = results.iter().filter(|value| value.ref_().is_none());
    (
        numbers.map(|value| format!("{value:?}")).collect(),
        memories.iter().map(|memory| memory.data(&*store).to_vec()).collect(),
    )
}

fn count_in_process(bytes: &[u8], invocation: &Invocation, library: &[&str]) -> (Profile, Effects) {
    const MODE: Mode = Mode::Counted { seed: 0 };
    let build = BuildFacts {
        namespace: library.iter().map(|&name| name.into()).collect(),
        ..Default::default()
    };
    let (mut builder, mut seen) = (ProfileBuilder::default(), Effects::default());
    let request = CountRequest { instructions: true, ..CountRequest::default() };
    let counted = instrument::count(
        bytes,
        &Default::default(),
        &build,
        request,
        &mut builder,
        |instrumented, plan| {
            let module = Module::from_binary(&engine(MODE)?, instrumented)?;
            let entry = Entry::of(invocation, &module)?;
            let mut guest = Guest::new(
                &Compiled::Module(module.clone()),
                MODE,
                invocation,
                Some(plan.clone()),
            )?;
            let call = guest.instantiate(&module, invocation, &entry)??;
            let instance = call.instance;
            call.run_with(|store, function, parameters, results| {
                function.call(&mut *store, parameters, results)?;
                seen = effects(results, store, instance);
                Ok(())
            })?;
            Ok((guest.finish(&[])?.counts.unwrap(), RunFacts::default()))
        },
    );
    assert_eq!(counted.facts.why_no_instructions, None);
    (builder.finish(&Metric::INSTRUCTIONS, None), seen)
}

fn calling(export: &str, arguments: usize) -> Invocation {
    Invocation {
        export: Some(export.to_owned()),
        arguments: vec!["3".to_owned(); arguments],
        max_memory_bytes: u64::MAX,
        ..Invocation::default()
    }
}

fn generated_module(seed: u64) -> Option<Vec<u8>> {
    let mut state = seed;
    let bytes = Vec::from_iter((0..20_000).map(|_| {
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 56) as u8
    }));
    let config = wasm_smith::Config {
        max_imports: 0,
        min_types: 4,
        max_types: 12,
        min_funcs: 4,
        max_funcs: 8,
        max_instructions: 400,
        // Only a function that is not exported takes its slot as a parameter.
        export_everything: !seed.is_multiple_of(5),
        min_exports: 3,
        disallow_traps: seed.is_multiple_of(2),
        gc_enabled: seed % 4 == 1,
        exceptions_enabled: seed % 4 != 2,
        max_memories: 2,
        max_memory32_bytes: 1 << 20,
        max_memory64_bytes: 1 << 20,
        memory_max_size_required: true,
        max_table_elements: 100,
        table_max_size_required: true,
        canonicalize_nans: true,
        threads_enabled: false,
        relaxed_simd_enabled: false,
        wide_arithmetic_enabled: true,
        custom_page_sizes_enabled: false,
        ..wasm_smith::Config::default()
    };
    Some(
        wasm_smith::Module::new(config, &mut arbitrary::Unstructured::new(&bytes)).ok()?.to_bytes(),
    )
}

/// `None` if the call traps or runs long: a trap in mid-block leaves fuel inexact.
fn with_fuel(module: &Module, invocation: &Invocation) -> Option<(u64, Effects)> {
    const TANK: u64 = 20_000;
    let mut store = Store::new(module.engine(), ());
    store.set_fuel(TANK).ok()?;
    let instance = Instance::new(&mut store, module, &[]).ok()?;
    let entry = Entry::of(invocation, module).ok()?;
    let mut results = vec![wasmtime::Val::I32(0); entry.results];
    store.set_fuel(TANK).ok()?;
    instance
        .get_func(&mut store, &entry.export)?
        .call(&mut store, &entry.parameters, &mut results)
        .ok()?;
    let left = store.get_fuel().ok().filter(|left| *left > 0)?;
    Some((TANK - left, effects(&results, &mut store, instance)))
}

#[test]
fn generated_modules_count_their_fuel_and_behave_as_before() {
    let mut config = Config::new();
    config.wasm_gc(true).wasm_function_references(true).wasm_exceptions(true);
    config.wasm_wide_arithmetic(true);
    let fueled = Engine::new(config.consume_fuel(true).operator_cost(fuel_costs())).unwrap();
    let (mut compared, mut all_fuel) = (0, 0);
    for (seed, bytes) in (0..240).filter_map(|seed| Some((seed, generated_module(seed)?))) {
        let module = Module::from_binary(&fueled, &bytes).unwrap();
        let exports = module.exports().filter_map(|export| {
            let invocation = calling(export.name(), export.ty().func()?.params().len());
            Some((with_fuel(&module, &invocation)?, invocation))
        });
        let Some(((fuel, expected), invocation)) = exports.max_by_key(|((fuel, _), _)| *fuel)
        else {
            continue;
        };
        let (profile, effects) = count_in_process(&bytes, &invocation, &[]);
        assert_eq!(profile.total(&Metric::INSTRUCTIONS), Some(fuel as i64), "seed {seed}");
        assert!(effects == expected, "seed {seed} behaves differently when counted");
        compared += 1;
        all_fuel += fuel;
    }
    assert!(compared > 100 && all_fuel > 3_000, "only {compared} modules ran, for {all_fuel} fuel");
}

/// The calls under each function, and those whose innermost library function it is.
type Tally = BTreeMap<String, (i64, i64)>;

fn name(function: usize) -> String {
    format!("{}::f{function}", if function.is_multiple_of(2) { "lib" } else { "dep" })
}

fn tally(tally: &mut Tally, leaf_first: &[String], calls: i64) {
    for function in std::collections::BTreeSet::from_iter(leaf_first) {
        tally.entry(function.clone()).or_default().0 += calls;
    }
    if let Some(innermost) = leaf_first.iter().find(|name| name.starts_with("lib")) {
        tally.entry(innermost.clone()).or_default().1 += calls;
    }
}

fn unfold(callees: &[Vec<usize>], function: usize, depth: u32, above: &[String], all: &mut Tally) {
    let stack = [&[name(function)], above].concat();
    tally(all, &stack, 1);
    if depth > 0 {
        callees[function]
            .iter()
            .for_each(|&callee| unfold(callees, callee, depth - 1, &stack, all));
    }
}

proptest! {
    #![proptest_config(twinprof_model::seeded_proptest!(60))]
    #[test]
    fn mutual_recursion_gives_the_values_of_the_unfolded_tree(
        callees in prop::collection::vec(prop::collection::vec(0..5_usize, 1..3), 5),
    ) {
        const DEPTH: u32 = 11;
        let function = |(index, callees): (usize, &Vec<usize>)| {
            let call = |callee| format!("(call {callee} (i32.sub (local.get 0) (i32.const 1)))");
            let calls: String = callees.iter().map(call).collect();
            format!("(func ${} (param i32) (if (local.get 0) (then {calls})))", name(index))
        };
        let functions: String = callees.iter().enumerate().map(function).collect();
        let bytes = wat::parse_str(format!(r#"(module {functions} (export "go" (func 0)))"#)).unwrap();
        let invocation = Invocation { arguments: vec![DEPTH.to_string()], ..calling("go", 0) };
        let (profile, _) = count_in_process(&bytes, &invocation, &["lib"]);

        let (mut counted, mut expected) = (Tally::new(), Tally::new());
        for (sample, &calls) in profile.samples().iter().zip(profile.values(&Metric::CALLS).unwrap()) {
            let names = profile.frames(sample.stack).map(|f| profile.functions()[f.function.index()].name.clone());
            tally(&mut counted, &Vec::from_iter(names), calls);
        }
        unfold(&callees, 0, DEPTH, &[], &mut expected);
        prop_assert_eq!(counted, expected);
    }
}
