//! Digests what cases return, where that is a number, a string or bytes. What a suite prints is no
//! output to compare, since it may be times.
//!
//! A routine's result has no trait bound, so its type is told by comparing it with each known one.
//! Nothing here allocates, which would change the heap that the case is then measured with.

use std::any::TypeId;
use std::borrow::Cow;
use std::marker::PhantomData;
use std::sync::Mutex;

/// The length of the output so far, and its 64-bit FNV-1a hash.
static DIGEST: Mutex<(u64, u64)> = Mutex::new((0, 0xcbf2_9ce4_8422_2325));

/// Returns the payload of the record that ends a run.
pub fn digest() -> [u8; 16] {
    let (length, hash) = *DIGEST.lock().unwrap();
    (u128::from(hash) << 64 | u128::from(length)).to_le_bytes()
}

/// Adds a routine's result to the run's output, if its type is a known one.
#[inline(never)]
pub fn add<O>(result: &O) {
    macro_rules! if_it_is {
        ($($known:ty),*) => {$(
            if let Some(result) = cast::<O, $known>(result) {
                return result.add();
            }
            if let Some(result) = cast::<O, Option<$known>>(result) {
                result.is_some().add();
                return result.iter().for_each(|value| value.add());
            }
        )*};
    }
    if_it_is!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize, f32, f64, bool, char);
    if_it_is!(String, &str, Box<str>, Cow<str>, Vec<String>, Vec<&str>);
    if_it_is!(Vec<u8>, &[u8], Box<[u8]>, Cow<[u8]>, Vec<u16>, Vec<u32>, Vec<u64>, Vec<usize>);
    if_it_is!(Vec<i32>, Vec<i64>, Vec<f32>, Vec<f64>);
    if_it_is!([u8; 4], [u8; 8], [u8; 16], [u8; 20], [u8; 28], [u8; 32], [u8; 48], [u8; 64]);
}

fn cast<O, Known: 'static>(value: &O) -> Option<&Known> {
    // SAFETY: the two types differ at most in lifetimes, and the caller only reads through the
    // reference.
    (erased_type_id::<O>() == TypeId::of::<Known>())
        .then(|| unsafe { &*std::ptr::from_ref(value).cast() })
}

/// Returns the id that `T` would have if all its lifetimes were `'static`.
fn erased_type_id<T>() -> TypeId {
    trait Identified {
        fn id(&self) -> TypeId
        where
            Self: 'static;
    }
    impl<T> Identified for PhantomData<T> {
        fn id(&self) -> TypeId
        where
            Self: 'static,
        {
            TypeId::of::<T>()
        }
    }
    let marker = PhantomData::<T>;
    // SAFETY: the marker holds nothing that could outlive a lifetime, and its one method reads
    // nothing.
    unsafe { std::mem::transmute::<&dyn Identified, &(dyn Identified + 'static)>(&marker) }.id()
}

fn add_bytes(bytes: &[u8]) {
    let (length, hash) = &mut *DIGEST.lock().unwrap();
    *length += bytes.len() as u64;
    for &byte in bytes {
        *hash = (*hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    }
}

trait Output {
    fn add(&self);
}

/// Digests numbers as their bytes. `usize` and `isize` are widened, so that native and wasm agree.
macro_rules! numbers {
    ($($number:ty as $stored:ty),*) => {$(
        impl Output for $number {
            fn add(&self) {
                add_bytes(&(*self as $stored).to_le_bytes());
            }
        }
    )*};
}
numbers!(u8 as u8, u16 as u16, u32 as u32, u64 as u64, u128 as u128, usize as u64, bool as u8);
numbers!(i8 as i8, i16 as i16, i32 as i32, i64 as i64, i128 as i128, isize as i64, char as u32);
numbers!(f32 as f32, f64 as f64);

/// The length comes first, so that an empty result is an output too.
impl<T: Output> Output for [T] {
    fn add(&self) {
        self.len().add();
        self.iter().for_each(T::add);
    }
}

impl Output for str {
    fn add(&self) {
        self.as_bytes().add();
    }
}

impl Output for &str {
    fn add(&self) {
        (**self).add();
    }
}

impl Output for String {
    fn add(&self) {
        self.as_str().add();
    }
}
