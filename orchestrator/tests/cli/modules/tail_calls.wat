;; Ten million mutual tail calls, direct and through a table, which no stack could hold.
(module
  (type $step (func (param i32) (result i32)))
  (table funcref (elem $even))
  (func $even (type $step)
    (if (i32.eqz (local.get 0)) (then (return (i32.const 1))))
    (return_call $odd (i32.sub (local.get 0) (i32.const 1))))
  (func $odd (type $step)
    (if (i32.eqz (local.get 0)) (then (return (i32.const 0))))
    (return_call_indirect (type $step) (i32.sub (local.get 0) (i32.const 1)) (i32.const 0)))
  (func $work (export "main") (result i32) (call $even (i32.const 10_000_000))))
