//! A wasm-bindgen package whose costs and failures are known.

use std::hint::black_box;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use wasm_bindgen::prelude::*;

#[wasm_bindgen(inline_js = "export function call(callback) { callback(); }")]
extern "C" {
    fn call(callback: &JsValue);
}

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = document, js_name = createElement)]
    fn create_element(tag: &str);

    type Window;
}

static STARTED: AtomicBool = AtomicBool::new(false);

#[wasm_bindgen(start)]
fn start() {
    STARTED.store(true, Relaxed);
}

#[wasm_bindgen]
pub fn has_started() -> bool {
    STARTED.load(Relaxed)
}

// A macro, not a function: a function would be a frame of its own.
macro_rules! spin {
    ($x:ident, $steps:expr, $salt:literal) => {{
        let mut left = $steps;
        while left > 0 {
            $x = ($x ^ ($x >> 29)).wrapping_mul(0x2545_f491_4f6c_dd1d + $salt);
            left -= 1;
        }
        $x
    }};
}

/// Two inlined loops of pure arithmetic, the first three times as long.
#[wasm_bindgen]
pub fn three_to_one(rounds: u32, steps: u32) -> u64 {
    (0..rounds).fold(1, |x, _| light(heavy(x, 3 * steps), steps))
}

#[inline(always)]
fn heavy(mut x: u64, steps: u32) -> u64 {
    spin!(x, steps, 0)
}

#[inline(always)]
fn light(mut x: u64, steps: u32) -> u64 {
    spin!(x, steps, 2)
}

#[wasm_bindgen]
pub fn call_back(callback: &JsValue, times: u32) {
    chatty(callback, times);
}

#[inline(never)]
fn chatty(callback: &JsValue, times: u32) {
    for _ in 0..times {
        call(callback);
    }
}

/// For a callback to call. It makes a call of its own, which the next entry must not seem to be.
#[wasm_bindgen]
pub fn reenter() -> u32 {
    innermost(black_box(1)) + 1
}

#[inline(never)]
fn innermost(number: u32) -> u32 {
    black_box(number)
}

#[wasm_bindgen]
pub fn refuse(input: u32) {
    assert!(input < 10, "cannot handle {input}");
}

#[wasm_bindgen]
pub fn draw() {
    create_element("canvas");
}

/// Does what `web_sys::window().expect(…)` does.
#[wasm_bindgen]
pub fn find_window(global: JsValue) {
    let window = global.dyn_into::<Window>().ok();
    window.expect("no window");
}
