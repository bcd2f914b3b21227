//! divan's counters, which say how much one iteration processes.

use std::mem::{size_of, size_of_val};

use twinprof_harness::Throughput;

pub trait Counter: Sized {
    #[doc(hidden)]
    fn __throughput(self) -> Throughput;
}

pub trait IntoCounter {
    type Counter: Counter;

    fn into_counter(self) -> Self::Counter;
}

#[doc(hidden)]
pub trait Unsigned {
    fn widened(&self) -> u64;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum BytesFormat {
    #[default]
    Decimal,
    Binary,
}

impl<N: Unsigned> Unsigned for &N {
    fn widened(&self) -> u64 {
        N::widened(self)
    }
}

macro_rules! unsigned {
    ($($number:ty)*) => {$(
        impl Unsigned for $number {
            fn widened(&self) -> u64 {
                *self as u64
            }
        }

        impl IntoCounter for $number {
            type Counter = ItemsCount;

            fn into_counter(self) -> ItemsCount {
                self.into()
            }
        }
    )*};
}

unsigned!(u8 u16 u32 u64 usize);

macro_rules! counters {
    ($($counter:ident: $unit:literal),*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub struct $counter(u64);

        impl $counter {
            pub fn new<N: Unsigned>(count: N) -> Self {
                Self(count.widened())
            }
        }

        impl<N: Unsigned> From<N> for $counter {
            fn from(count: N) -> Self {
                Self::new(count)
            }
        }

        impl Counter for $counter {
            fn __throughput(self) -> Throughput {
                Throughput { unit: $unit, amount: self.0 }
            }
        }

        impl IntoCounter for $counter {
            type Counter = Self;

            fn into_counter(self) -> Self {
                self
            }
        }
    )*};
}

counters!(BytesCount: "bytes", CharsCount: "chars", CyclesCount: "cycles", ItemsCount: "items");

macro_rules! bytes_of_numbers {
    ($($number:ident)*) => {$(
        pub const fn $number(count: usize) -> Self {
            Self::of_many::<$number>(count)
        }
    )*};
}

impl BytesCount {
    bytes_of_numbers!(f32 f64 i8 u8 i16 u16 i32 u32 i64 u64 i128 u128 isize usize);

    pub const fn of<T>() -> Self {
        Self::of_many::<T>(1)
    }

    pub const fn of_many<T>(count: usize) -> Self {
        Self(size_of::<T>() as u64 * count as u64)
    }

    pub fn of_val<T: ?Sized>(value: &T) -> Self {
        Self::new(size_of_val(value))
    }

    pub fn of_iter<T, I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::of_many::<T>(items.into_iter().count())
    }

    pub fn of_str<S: ?Sized + AsRef<str>>(text: &S) -> Self {
        Self::of_val(text.as_ref())
    }

    pub fn of_slice<T, S: ?Sized + AsRef<[T]>>(items: &S) -> Self {
        Self::of_val(items.as_ref())
    }
}

impl CharsCount {
    pub fn of_str<S: ?Sized + AsRef<str>>(text: &S) -> Self {
        Self::new(text.as_ref().chars().count())
    }
}

impl ItemsCount {
    pub fn of_iter<T, I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::new(items.into_iter().count())
    }
}
