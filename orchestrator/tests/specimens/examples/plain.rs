//! Has no shim, and prints its output.

fn main() {
    println!("{:016x}", specimens::compute(50_000_000));
}
