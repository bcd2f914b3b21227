//! The attributes of the stand-in for divan. They use no parser crate, which would enter the user's
//! lock file.

mod syntax;

use proc_macro::TokenStream;
use syntax::{fill, list_items, Attribute, Item};

/// The most constants that divan takes from a list whose items a macro cannot see.
const MAX_EXTERNAL_CONSTS: usize = 20;

#[proc_macro_attribute]
pub fn bench(options: TokenStream, item: TokenStream) -> TokenStream {
    expand(options, item, |attribute, item| {
        let cases = instances(attribute, item).into_iter();
        let cases = cases.flat_map(|instance| define(attribute, item, instance)).collect();
        fill("::std::option::Option::Some(|__cases| { #0 })", &[cases])
    })
}

#[proc_macro_attribute]
pub fn bench_group(options: TokenStream, item: TokenStream) -> TokenStream {
    expand(options, item, |_, _| fill("::std::option::Option::None", &[]))
}

fn expand(
    options: TokenStream,
    item: TokenStream,
    cases: impl Fn(&Attribute, &Item) -> TokenStream,
) -> TokenStream {
    let attribute = match Attribute::parse(options) {
        Ok(attribute) => attribute,
        Err(unknown) => {
            let message = format!("twinprof does not support divan's option `{unknown}`");
            return fill(&format!("::std::compile_error!({message:?}); #0"), &[item]);
        }
    };
    let item = Item::parse(item);
    let template = r#"#0 #1::__register!(::std::concat!(::std::module_path!(), "::", ::std::stringify!(#2)), #1::__registry::Item {
        path: ::std::concat!(::std::module_path!(), "::", ::std::stringify!(#2)),
        options: |__options| { #3 },
        define: #4,
    });"#;
    let (options, cases) = (settings(&attribute, &item), cases(&attribute, &item));
    fill(template, &[item.tokens, attribute.divan(), item.name, options, cases])
}

fn settings(attribute: &Attribute, item: &Item) -> TokenStream {
    let ignored = item.is_ignored.then(|| ("ignore".to_owned(), fill("true", &[])));
    let set = |(option, value): &(String, TokenStream)| {
        let template = match option.as_str() {
            "crate" | "args" | "types" | "consts" => "",
            "name" => "__options.name = ::std::option::Option::Some((#0).into());",
            "ignore" => "__options.ignore = ::std::option::Option::Some(#0);",
            "sample_size" => "__options.sample_size = ::std::option::Option::Some(#0);",
            "threads" => {
                "__options.threads = ::std::option::Option::Some(#1::__arguments::Threads::counts(#0));"
            }
            "counters" => {
                let counters = list_items(value, false).unwrap_or(vec![value.clone()]).into_iter();
                return counters.flat_map(|counter| fill("__options.counter(#0);", &[counter])).collect();
            }
            "counter" => "__options.counter(#0);",
            "bytes_count" => "__options.counter(#1::counter::BytesCount::from(#0));",
            "chars_count" => "__options.counter(#1::counter::CharsCount::from(#0));",
            "cycles_count" => "__options.counter(#1::counter::CyclesCount::from(#0));",
            "items_count" => "__options.counter(#1::counter::ItemsCount::from(#0));",
            // The value is kept in a closure, so that the items it names count as used.
            _ => "let _ = || #0;",
        };
        fill(template, &[value.clone(), attribute.divan()])
    };
    attribute.options.iter().chain(&ignored).flat_map(set).collect()
}

/// One choice of a generic function's type and constant.
#[derive(Clone, Default)]
struct Instance {
    /// The generic arguments, each followed by a comma.
    generics: TokenStream,
    names: TokenStream,
    /// The test that a constant's index is within its external list, whose length is unknown here.
    condition: Option<TokenStream>,
}

fn instances(attribute: &Attribute, item: &Item) -> Vec<Instance> {
    let of_type = |ty: TokenStream| Instance {
        names: fill("#1::__arguments::type_name::<#0>(),", &[ty.clone(), attribute.divan()]),
        generics: fill("#0,", &[ty]),
        condition: None,
    };
    let of_const = |value: TokenStream, condition| Instance {
        names: fill(
            "::std::string::ToString::to_string(&{ const __VALUE: #1 = #0; __VALUE }),",
            &[value.clone(), item.const_type.clone()],
        ),
        generics: fill("{ #0 },", &[value]),
        condition,
    };
    let types = match attribute.get("types") {
        Some(list) => Vec::from_iter(list_items(list, true).into_iter().flatten().map(of_type)),
        None => vec![Instance::default()],
    };
    let consts: Vec<_> = match attribute.get("consts").map(|list| (list, list_items(list, false))) {
        None => vec![Instance::default()],
        Some((_, Some(values))) => values.into_iter().map(|value| of_const(value, None)).collect(),
        Some((list, None)) => Vec::from_iter((0..MAX_EXTERNAL_CONSTS).map(|index| {
            let of_list = |template: String| fill(&template, std::slice::from_ref(list));
            let value =
                of_list(format!("(#0)[if {index} < (#0).len() {{ {index} }} else {{ 0 }}]"));
            of_const(value, Some(of_list(format!("{index} < (#0).len()"))))
        })),
    };
    let both = |ty: &Instance, value: &Instance| {
        let mut generics = [ty.generics.clone(), value.generics.clone()];
        if item.has_const_first {
            generics.reverse();
        }
        Instance {
            generics: generics.into_iter().collect(),
            names: [ty.names.clone(), value.names.clone()].into_iter().collect(),
            condition: value.condition.clone(),
        }
    };
    types.iter().flat_map(|ty| consts.iter().map(move |value| both(ty, value))).collect()
}

fn define(attribute: &Attribute, item: &Item, instance: Instance) -> TokenStream {
    let args = attribute.get("args").cloned();
    let argument = if args.is_some() { "#1::__arguments::Pass::pass(__argument)" } else { "" };
    let run = if item.parameters > usize::from(args.is_some()) {
        format!("&|__bencher| {{ let _ = #0(__bencher, {argument}); }}")
    } else {
        format!("&|__bencher| __bencher.bench(|| #0({argument}))")
    };
    let function = fill("#0::<#1>", &[item.name.clone(), instance.generics]);
    let run = fill(&run, &[function, attribute.divan()]);
    let template = match &args {
        None => "__cases.case(&[#0], #1);",
        Some(list) if list_items(list, false).is_some_and(|items| items.is_empty()) => "",
        Some(_) => {
            "for __argument in (#2) {
                #[allow(unused_imports)]
                use #3::__arguments::NamedByDebug as _;
                let __argument = #3::__arguments::kept(__argument);
                let __run: &dyn Fn(#3::Bencher) = #1;
                __cases.case(&[#0 #3::__arguments::Named(__argument).name()], __run);
            }"
        }
    };
    let cases = fill(template, &[instance.names, run, args.unwrap_or_default(), attribute.divan()]);
    match instance.condition {
        Some(condition) => fill("if #0 { #1 }", &[condition, cases]),
        None => cases,
    }
}
