;; Two components, each with a function named `work`. The second does a third of the first's rounds,
;; and then calls it through an adapter that wasmtime makes.
(component
  (component $inner
    (core module $first
      (func $work (export "work") (param $n i32)
        (loop (br_if 0 (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))))
    (core instance $first (instantiate $first))
    (func (export "work") (param "n" u32) (canon lift (core func $first "work"))))
  (component $outer
    (import "work" (func $theirs (param "n" u32)))
    (core func $theirs (canon lower (func $theirs)))
    (core module $second
      (import "inner" "work" (func $theirs (param i32)))
      (func $work (param $n i32)
        (loop (br_if 0 (local.tee $n (i32.sub (local.get $n) (i32.const 1))))))
      (func $run (export "run") (result i32)
        (call $work (i32.const 100_000_000))
        (call $theirs (i32.const 300_000_000))
        (i32.const 0)))
    (core instance $second (instantiate $second (with "inner" (instance (export "work" (func $theirs))))))
    (func (export "run") (result (result)) (canon lift (core func $second "run"))))
  (instance $inner (instantiate $inner))
  (instance $outer (instantiate $outer (with "work" (func $inner "work"))))
  (export "wasi:cli/run@0.2.0" (instance $outer)))
