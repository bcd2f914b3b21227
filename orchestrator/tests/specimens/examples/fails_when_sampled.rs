twinprof_shim::workload!(|| {
    specimens::refuse(if specimens::is_warm_up() { 1 } else { 42 });
});
