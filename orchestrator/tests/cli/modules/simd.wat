;; Vectors, a start function, a branch table, and branches that carry values.
(module
  (global $lanes (mut v128) (v128.const i32x4 0 0 0 0))
  (start $prepare)
  (func $prepare (global.set $lanes (v128.const i32x4 1 2 3 4)))
  (func $work (export "main") (result i32) (local $n i32)
    (local.set $n (i32.const 10_000_000))
    (loop $again
      (block $done
        (block $add
          (block $multiply (br_table $multiply $add $done (i32.and (local.get $n) (i32.const 3))))
          (global.set $lanes (i32x4.mul (global.get $lanes) (v128.const i32x4 3 5 7 9))))
        (global.set $lanes (i32x4.add (global.get $lanes) (i32x4.splat (local.get $n)))))
      (drop (block (result i32) (br_if 0 (i32.const 1) (i32.and (local.get $n) (i32.const 8))) (i32.eqz)))
      (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (i32x4.extract_lane 2 (global.get $lanes))))
