//! Evaluates an expression tree through `dyn` calls.

twinprof_shim::workload!(|| {
    let tree = twinprof_shim::setup(|| specimens::interpreter::tree(9, 1));
    (0..100_000).fold(0, |value, input| tree.evaluate(value ^ input)).to_le_bytes()
});
