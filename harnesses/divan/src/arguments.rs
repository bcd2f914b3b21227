//! Names the values of `args`, `types` and `threads`, and passes them on as a function takes them.

use std::borrow::Cow;
use std::fmt::Debug;
use std::path::{Path, PathBuf};

/// Its name is its `ToString`, or else its `Debug`: a method of the type's own outranks a trait's.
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

/// Without the path of its outermost part.
pub fn type_name<T: ?Sized>() -> String {
    let name = std::any::type_name::<T>();
    let outermost = name.split('<').next().unwrap_or(name);
    name[outermost.rfind("::").map_or(0, |at| at + 2)..].to_owned()
}

/// A function may borrow its argument for as long as it likes.
pub fn kept<T>(argument: T) -> &'static T {
    std::hint::black_box(Box::leak(Box::new(argument)))
}

/// From a reference to an argument to the type of the parameter.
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
    [T] it: T => T = it;
    [T: Copy] it: &T => T = *it;
    [T: Copy] it: &&T => T = **it;
    [T: Copy] it: &&&T => T = ***it;
    ['a] it: &'a String => &'a str = it;
    ['a] it: &&'a String => &'a str = it;
    ['a] it: &'a PathBuf => &'a Path = it;
    ['a, T] it: &'a Vec<T> => &'a [T] = it;
    ['a, T: ?Sized] it: &'a Box<T> => &'a T = it;
    ['a, T: ?Sized + ToOwned] it: &'a Cow<'a, T> => &'a T = it;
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
