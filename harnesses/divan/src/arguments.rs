//! Names the values of `args`, `types` and `threads`, and passes them on as a function takes them.

use std::borrow::Cow;
use std::fmt::Debug;
use std::path::{Path, PathBuf};

/// Names an argument by its `ToString`, or else by its `Debug`. This works because an inherent
/// method outranks a trait's.
pub struct Named<'a, T>(pub &'a T);

pub trait NamedByDebug {
    fn name(&self) -> String;
}

impl<T: ToString> Named<'_, T> {
    pub fn name(&self) -> String {
        self.0.to_string()
    }
}

impl<T: Debug> NamedByDebug for Named<'_, T> {
    fn name(&self) -> String {
        format!("{:?}", self.0)
    }
}

/// Returns a type's name without the module path of its outermost type.
pub fn type_name<T: ?Sized>() -> String {
    let name = std::any::type_name::<T>();
    let outermost = name.split('<').next().unwrap_or(name);
    name[outermost.rfind("::").map_or(0, |at| at + 2)..].to_owned()
}

/// Leaks an argument, since a benchmark function may borrow it for as long as it likes.
pub fn kept<T>(argument: T) -> &'static T {
    std::hint::black_box(Box::leak(Box::new(argument)))
}

/// Converts a reference to an argument into the type of the function's parameter.
pub trait Pass<Parameter> {
    fn pass(self) -> Parameter;
}

macro_rules! passes {
    ($([$($generics:tt)*] $this:ident: $from:ty => $to:ty = $value:expr;)*) => {$(
        impl<$($generics)*> Pass<$to> for $from {
            #[inline]
            fn pass(self) -> $to {
                let $this = self;
                $value
            }
        }
    )*};
}

passes! {
    [T] argument: T => T = argument;
    [T: Copy] argument: &T => T = *argument;
    [T: Copy] argument: &&T => T = **argument;
    [T: Copy] argument: &&&T => T = ***argument;
    ['a] argument: &'a String => &'a str = argument;
    ['a] argument: &&'a String => &'a str = argument;
    ['a] argument: &'a PathBuf => &'a Path = argument;
    ['a, T] argument: &'a Vec<T> => &'a [T] = argument;
    ['a, T: ?Sized] argument: &'a Box<T> => &'a T = argument;
    ['a, T: ?Sized + ToOwned] argument: &'a Cow<'a, T> => &'a T = argument;
}

/// The values of the `threads` option. `Kind` only keeps the implementations apart.
pub trait Threads<Kind> {
    fn counts(self) -> Vec<usize>;
}

impl Threads<bool> for bool {
    fn counts(self) -> Vec<usize> {
        vec![usize::from(!self)]
    }
}

impl Threads<usize> for usize {
    fn counts(self) -> Vec<usize> {
        vec![self]
    }
}

impl<I: IntoIterator<Item: std::borrow::Borrow<usize>>> Threads<()> for I {
    fn counts(self) -> Vec<usize> {
        self.into_iter().map(|count| *std::borrow::Borrow::borrow(&count)).collect()
    }
}
