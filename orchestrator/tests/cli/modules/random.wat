;; Loops as often as WASI's random bytes and clock say, and prints a fixed text.
(module
  (import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "clock_time_get" (func $clock (param i32 i64 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
  (memory (export "memory") 1)
  (data (i32.const 32) "\28\00\00\00\02\00\00\00ok")
  (func (export "_start") (local $left i32)
    (drop (call $random (i32.const 0) (i32.const 5)))
    (drop (call $random (i32.const 0) (i32.const 2)))
    (drop (call $clock (i32.const 0) (i64.const 1) (i32.const 8)))
    (drop (call $clock (i32.const 0) (i64.const 1) (i32.const 8)))
    (local.set $left (i32.add (i32.load16_u (i32.const 0)) (i32.load16_u (i32.const 9))))
    (loop $again
      (br_if $again (i32.gt_s (local.tee $left (i32.sub (local.get $left) (i32.const 1))) (i32.const 0))))
    (drop (call $write (i32.const 1) (i32.const 32) (i32.const 1) (i32.const 16)))))
