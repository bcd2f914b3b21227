//! A tree-walking interpreter: small functions, nearly all called through `dyn`.

pub trait Expression {
    fn evaluate(&self, input: u32) -> u32;
}

struct Input;
struct Constant(u32);

impl Expression for Input {
    fn evaluate(&self, input: u32) -> u32 {
        input
    }
}

impl Expression for Constant {
    fn evaluate(&self, _: u32) -> u32 {
        self.0
    }
}

macro_rules! binary {
    ($($name:ident $operation:path),*) => {$(
        struct $name(Box<dyn Expression>, Box<dyn Expression>);

        impl Expression for $name {
            fn evaluate(&self, input: u32) -> u32 {
                $operation(self.0.evaluate(input), self.1.evaluate(input))
            }
        }
    )*};
}

binary!(Add u32::wrapping_add, Subtract u32::wrapping_sub, Multiply u32::wrapping_mul, Rotate u32::rotate_left);

/// A full tree of the given depth, the same for the same `seed`.
pub fn tree(depth: u32, seed: u32) -> Box<dyn Expression> {
    let seed = seed.wrapping_mul(747_796_405).wrapping_add(2_891_336_453);
    let Some(below) = depth.checked_sub(1) else {
        return if seed >> 31 == 0 { Box::new(Input) } else { Box::new(Constant(seed)) };
    };
    let (left, right) = (tree(below, seed), tree(below, !seed));
    match seed >> 30 {
        0 => Box::new(Add(left, right)),
        1 => Box::new(Subtract(left, right)),
        2 => Box::new(Multiply(left, right)),
        _ => Box::new(Rotate(left, right)),
    }
}
