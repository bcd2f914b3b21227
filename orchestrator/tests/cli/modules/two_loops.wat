;; Three quarters of the work is in $long.
(module
  (func $short (param $n i32)
    (loop $again (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1))))))
  (func $long (param $n i32)
    (loop $again (br_if $again (local.tee $n (i32.add (local.get $n) (i32.const -1))))))
  (func $start (export "_start")
    (call $short (i32.const 50_000_000))
    (call $long (i32.const 150_000_000))))
