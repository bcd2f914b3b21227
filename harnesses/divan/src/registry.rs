//! The functions and modules that the attributes mark. Each registers itself before `main`.

use std::sync::Mutex;

use twinprof_harness::Throughput;

use crate::counter::{Counter, IntoCounter};
use crate::Bencher;

pub struct Item {
    /// The item's Rust path, starting with the crate's name.
    pub path: &'static str,
    pub options: fn(&mut Options),
    /// Defines a function's cases. A module has `None`.
    pub define: Option<fn(&Cases)>,
}

/// An item's options. One that is `None` is inherited from the enclosing module.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub name: Option<String>,
    pub ignore: Option<bool>,
    pub sample_size: Option<u32>,
    pub threads: Option<Vec<usize>>,
    throughput: Option<(&'static str, u64)>,
}

/// The filters and overrides that the suite's `main` chose.
#[derive(Debug, Default)]
pub(crate) struct Selection {
    pub runs_ignored: bool,
    pub skips_others: bool,
    pub skipped_paths: Vec<String>,
    pub skipped_parts: Vec<String>,
    pub overrides: Options,
}

/// Receives the cases that one benchmark function defines.
pub struct Cases<'a> {
    path: Vec<String>,
    options: Options,
    selection: &'a Selection,
}

static ITEMS: Mutex<Vec<&'static Item>> = Mutex::new(Vec::new());

pub fn register(item: &'static Item) {
    ITEMS.lock().unwrap().push(item);
}

#[doc(hidden)]
#[macro_export]
macro_rules! __register {
    ($path:expr, $item:expr) => {
        const _: () = {
            #[used]
            #[cfg_attr(target_vendor = "apple", link_section = "__DATA,__mod_init_func")]
            #[cfg_attr(not(target_vendor = "apple"), link_section = ".init_array")]
            static __BEFORE_MAIN: extern "C" fn() = {
                // wasm's linker takes an object file of a library only for a symbol that is exported.
                #[cfg_attr(target_family = "wasm", export_name = ::std::concat!("divan ", $path, " ", ::std::line!()))]
                extern "C" fn __register() {
                    static __ITEM: $crate::__registry::Item = $item;
                    $crate::__registry::register(&__ITEM);
                }
                __register
            };
        };
    };
}

pub(crate) fn run_all(selection: &Selection) {
    let mut items = ITEMS.lock().unwrap().clone();
    items.sort_by_key(|item| item.path);
    // On wasm, constructors may run again at each call of an export.
    items.dedup_by(|a, b| std::ptr::eq(*a, *b));
    for &item in &items {
        let Some(define) = item.define else { continue };
        twinprof_harness::group(item.path, || {
            let cases = Cases::of(item, &items, selection);
            let is_ignored = cases.options.ignore == Some(true);
            if is_ignored && selection.runs_ignored || !is_ignored && !selection.skips_others {
                define(&cases);
            }
        });
    }
}

impl Options {
    pub fn counter(&mut self, counter: impl IntoCounter) {
        let Throughput { unit, amount } = counter.into_counter().__throughput();
        self.throughput = Some((unit, amount));
    }
}

impl<'a> Cases<'a> {
    fn of(function: &Item, items: &[&Item], selection: &'a Selection) -> Self {
        let (mut path, mut options) = (Vec::new(), Options::default());
        let modules = function.path.match_indices("::").map(|(end, _)| {
            let module = &function.path[..end];
            (
                module,
                items.iter().copied().find(|item| item.path == module && item.define.is_none()),
            )
        });
        for (so_far, item) in modules.chain([(function.path, Some(function))]) {
            if let Some(item) = item {
                (item.options)(&mut options);
            }
            let own_name = so_far.rsplit("::").next().unwrap_or(so_far).trim_start_matches("r#");
            path.push(options.name.take().unwrap_or(own_name.to_owned()));
        }
        options.sample_size = selection.overrides.sample_size.or(options.sample_size);
        options.threads = selection.overrides.threads.clone().or(options.threads);
        Self { path, options, selection }
    }

    /// Defines one case. `parts` name its type, its constant and its argument, where it has those.
    pub fn case(&self, parts: &[String], run: &dyn Fn(Bencher)) {
        let parts = [&self.path, parts].concat();
        let Selection { skipped_paths, skipped_parts, .. } = self.selection;
        let path = parts.join("::");
        if skipped_paths.contains(&path) || skipped_parts.iter().any(|part| path.contains(part)) {
            return;
        }
        // 0 asks for every core. It must not pass for one thread where there is no other.
        let cores = || std::thread::available_parallelism().map_or(2, |cores| cores.get().max(2));
        let stated =
            self.options.threads.as_deref().filter(|counts| !counts.is_empty()).unwrap_or(&[1]);
        let mut counts = Vec::from_iter(stated.iter().map(|&n| if n == 0 { cores() } else { n }));
        counts.sort_unstable();
        counts.dedup();
        for &threads in &counts {
            let ending = if counts.len() > 1 { format!("/t={threads}") } else { String::new() };
            twinprof_harness::case(&(parts.join("/") + &ending), &mut |watch| {
                watch.throughput =
                    self.options.throughput.map(|(unit, amount)| Throughput { unit, amount });
                run(Bencher::new(watch, self.options.sample_size, threads));
            });
        }
    }
}
