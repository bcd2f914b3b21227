;; Every other call throws, through a frame that does not catch.
(module
  (tag $odd (param i32))
  (func $check (param i32)
    (if (i32.and (local.get 0) (i32.const 1)) (then (throw $odd (local.get 0)))))
  (func $between (param i32) (result i32)
    (call $check (local.get 0))
    (i32.mul (local.get 0) (i32.const 3)))
  (func $work (export "main") (result i32) (local $n i32) (local $sum i32)
    (local.set $n (i32.const 400_000))
    (loop $again
      (block $caught (result i32)
        (try_table (result i32) (catch $odd $caught) (call $between (local.get $n))))
      (local.set $sum (i32.add (local.get $sum)))
      (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (local.get $sum)))
