//! One planted case for each kind of finding, and its twin, which has the change that `why` suggests.

pub mod planted;
pub mod twins;

pub struct Input {
    pub numbers: Vec<u32>,
    pub words: Vec<String>,
    pub text: String,
    pub divisor: u32,
}

#[derive(Clone, Copy)]
pub struct Large(pub [u64; 1024]);

impl Default for Input {
    fn default() -> Self {
        let numbers: Vec<u32> =
            (0..2000_u32).map(|n| n.wrapping_mul(2_654_435_761) >> 20).collect();
        let words: Vec<String> = numbers.iter().map(|n| format!("wörd{n}")).collect();
        // Whole chunks leave the twin of `scalar_loop` no tail, which would be such a loop too.
        let mut text = words.join(" ");
        text += &" ".repeat(text.len().next_multiple_of(64) - text.len());
        Self { text, numbers, words, divisor: 1024 }
    }
}

#[inline(always)]
fn touch(buffer: &mut [u8], input: &Input) -> usize {
    buffer.iter_mut().step_by(64 << 10).for_each(|byte| *byte = input.divisor as u8 | 1);
    std::hint::black_box(buffer).len()
}
