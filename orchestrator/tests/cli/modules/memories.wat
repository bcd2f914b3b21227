;; A 32-bit memory and a 64-bit one. Each round copies 1,000 + 200 + 30 bytes.
(module
  (memory $narrow 1)
  (memory $wide i64 1)
  (func $work (export "main") (result i32) (local $n i32)
    (local.set $n (i32.const 500_000))
    (loop $again
      (i32.store $narrow (i32.const 0) (local.get $n))
      (memory.copy $narrow $narrow (i32.const 2048) (i32.const 0) (i32.const 1000))
      (memory.copy $wide $narrow (i64.const 0) (i32.const 2048) (i32.const 200))
      (memory.copy $wide $wide (i64.const 4096) (i64.const 0) (i64.const 30))
      (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (i32.load $wide (i64.const 4096))))
