//! The build script. Sends pprof-rs's calls of one function to ours; lib.rs says why.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,--wrap=_Unwind_FindEnclosingFunction");
}
