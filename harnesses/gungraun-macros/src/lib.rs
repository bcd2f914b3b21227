//! The attribute of the stand-in for gungraun. It uses no parser crate, which would enter the
//! user's lock file.

#[allow(dead_code, reason = "divan's attributes use more of it")]
#[path = "../../divan-macros/src/syntax.rs"]
mod syntax;

use proc_macro::{Delimiter, TokenStream, TokenTree};
use syntax::{fill, is_punct, list_items, split, Item};

/// One case: `#[bench::ID(…)]`, or one element of `#[benches::ID(…)]`.
#[derive(Clone, Default)]
struct Case {
    id: Option<String>,
    arguments: TokenStream,
    setup: Option<TokenStream>,
    teardown: Option<TokenStream>,
    /// What gives the arguments of several cases at run time.
    iterator: Option<TokenStream>,
}

/// Turns a function into a module of its name, with `__define`, which defines its cases.
#[proc_macro_attribute]
pub fn library_benchmark(options: TokenStream, item: TokenStream) -> TokenStream {
    let shared = with_options(Case::default(), options).0;
    let (mut cases, mut function) = (Vec::new(), Vec::new());
    for token in item {
        match (&token, function.last()) {
            (TokenTree::Group(attribute), Some(sign)) if is_punct(sign, '#') => {
                match cases_of(attribute.stream(), &shared) {
                    Some(found) => {
                        cases.extend(found);
                        function.pop();
                    }
                    None => function.push(token),
                }
            }
            _ => function.push(token),
        }
    }
    if cases.is_empty() {
        cases.push(shared);
    }
    let item = Item::parse(function.into_iter().collect());
    let cases = cases.iter().flat_map(|case| define(case, &item)).collect();
    let template = "pub mod #0 {
        #[allow(unused_imports)] use super::*;
        mod __own { #[allow(unused_imports)] use super::super::*; #[inline(never)] #1
            pub fn define(__group: &str) { #2 } }
        pub use __own::define as __define;
    }";
    fill(template, &[item.name, item.tokens, cases])
}

/// Applies `key = value` options to a case, and returns the arguments, with or without `args =`.
fn with_options(mut case: Case, options: TokenStream) -> (Case, TokenStream) {
    let mut arguments = options.clone();
    for part in split(options, false) {
        let [TokenTree::Ident(key), sign, value @ ..] = &part[..] else { continue };
        if !is_punct(sign, '=') || value.first().is_some_and(|next| is_punct(next, '=')) {
            continue;
        }
        let value: TokenStream = value.iter().cloned().collect();
        if case.arguments.is_empty() {
            arguments = TokenStream::new();
        }
        match key.to_string().as_str() {
            "args" => {
                arguments = inside(&value).unwrap_or(value);
                case.arguments = arguments.clone();
            }
            "setup" => case.setup = Some(value),
            "teardown" => case.teardown = Some(value),
            "iter" => case.iterator = Some(value),
            "file" => {
                let lines = "::std::fs::read_to_string(#0).unwrap().lines().map(::std::string::String::from).collect::<::std::vec::Vec<_>>()";
                case.iterator = Some(fill(lines, &[value]));
            }
            _ => {}
        }
    }
    (case, arguments)
}

/// Returns what is between the brackets of a list, or the parentheses of a tuple.
fn inside(tokens: &TokenStream) -> Option<TokenStream> {
    match &tokens.clone().into_iter().collect::<Vec<_>>()[..] {
        [TokenTree::Group(group)] if group.delimiter() != Delimiter::Brace => Some(group.stream()),
        _ => None,
    }
}

/// Reads an attribute's cases, or returns `None` if it is none of gungraun's.
fn cases_of(attribute: TokenStream, shared: &Case) -> Option<Vec<Case>> {
    let tokens: Vec<TokenTree> = attribute.into_iter().collect();
    let (kind, id) = (tokens.first()?.to_string(), tokens.get(3)?.to_string());
    let options = tokens.get(4).and_then(|group| inside(&group.clone().into())).unwrap_or_default();
    let (case, arguments) = with_options(Case { id: Some(id.clone()), ..shared.clone() }, options);
    match kind.as_str() {
        "bench" => Some(vec![Case { arguments, ..case }]),
        "benches" if case.iterator.is_some() || arguments.is_empty() => Some(vec![case]),
        "benches" => {
            let elements = list_items(&fill("[#0]", &[arguments]), false)?;
            let numbered = elements.into_iter().enumerate().map(|(number, element)| {
                let is_tuple = element.to_string().starts_with('(');
                let arguments = inside(&element).filter(|_| is_tuple).unwrap_or(element);
                Case { id: Some(format!("{id}_{number}")), arguments, ..case.clone() }
            });
            Some(numbered.collect())
        }
        _ => None,
    }
}

fn define(case: &Case, item: &Item) -> TokenStream {
    let id = case.id.as_ref().map_or(String::new(), |id| format!("/{id}"));
    let (number, arguments) = match &case.iterator {
        Some(iterator) => (
            "_{__number}",
            fill(
                "::std::iter::IntoIterator::into_iter(#0).nth(__number).unwrap()",
                std::slice::from_ref(iterator),
            ),
        ),
        None => ("", case.arguments.clone()),
    };
    let arguments = match &case.setup {
        Some(setup) => fill("#0(#1)", &[setup.clone(), arguments]),
        None => arguments,
    };
    let names: String = (0..item.parameters).map(|index| format!("__{index},")).collect();
    let tuple = if item.parameters == 1 { "(#1,)" } else { "(#1)" };
    let name = format!("{{__group}}/{}{id}{number}", item.name);
    let template =
        format!("__case(&::std::format!({name:?}), || {tuple}, |({names})| #0({names}), #2);");
    let teardown = case.teardown.clone().unwrap_or_else(|| fill("::std::mem::drop", &[]));
    let arguments = split(arguments, false)
        .into_iter()
        .map(TokenStream::from_iter)
        .reduce(|all, next| fill("#0, #1", &[all, next]));
    let defined = fill(
        &format!("crate::__twinprof::{template}"),
        &[item.name.clone(), arguments.unwrap_or_default(), teardown],
    );
    match &case.iterator {
        Some(iterator) => fill(
            "for __number in 0..::std::iter::IntoIterator::into_iter(#0).count() { #1 }",
            &[iterator.clone(), defined],
        ),
        None => defined,
    }
}
