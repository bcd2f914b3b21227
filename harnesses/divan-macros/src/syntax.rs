//! Reads as much of an attribute and its item as is needed, and writes tokens from templates.

use proc_macro::{Delimiter, Group, Spacing, TokenStream, TokenTree};

const OPTIONS: &str =
    "name crate args consts types sample_count sample_size threads counter counters \
    bytes_count chars_count cycles_count items_count min_time max_time skip_ext_time ignore";

pub struct Attribute {
    /// The options' names and values. A bare option has the value `true`.
    pub options: Vec<(String, TokenStream)>,
}

/// A function or a module.
pub struct Item {
    /// The item's tokens without `#[ignore]`, which means nothing to the compiler here.
    pub tokens: TokenStream,
    pub name: TokenStream,
    pub is_ignored: bool,
    pub parameters: usize,
    pub const_type: TokenStream,
    pub has_const_first: bool,
}

impl Attribute {
    /// Parses an attribute's options. The error is the name of an unknown option.
    pub fn parse(tokens: TokenStream) -> Result<Self, String> {
        let mut options: Vec<(String, TokenStream)> = Vec::new();
        for part in split(tokens, false) {
            let name = part[0].to_string();
            let is_known = OPTIONS.split_whitespace().any(|option| option == name);
            match (part.get(1), options.last_mut()) {
                (None, _) if is_known => options.push((name, fill("true", &[]))),
                (Some(sign), _) if is_punct(sign, '=') && is_known => {
                    options.push((name, part[2..].iter().cloned().collect()));
                }
                (Some(sign), _) if is_punct(sign, '=') => return Err(name),
                // The comma was between a closure's parameters.
                (Some(_), Some((_, value))) => {
                    *value = fill("#0, #1", &[value.clone(), part.into_iter().collect()]);
                }
                _ => return Err(name),
            }
        }
        Ok(Self { options })
    }

    pub fn get(&self, option: &str) -> Option<&TokenStream> {
        self.options.iter().find(|(name, _)| name == option).map(|(_, value)| value)
    }

    /// Returns the path of the stand-in crate: the `crate` option, or `::divan`.
    pub fn divan(&self) -> TokenStream {
        self.get("crate").cloned().unwrap_or_else(|| fill("::divan", &[]))
    }
}

impl Item {
    pub fn parse(tokens: TokenStream) -> Self {
        let mut tokens = Vec::from_iter(unwrapped(tokens));
        let is_ignore = |pair: &[TokenTree]| match pair {
            [sign, TokenTree::Group(inside)] if is_punct(sign, '#') => {
                inside.stream().into_iter().next().is_some_and(|first| is_word(&first, "ignore"))
            }
            _ => false,
        };
        let ignore = tokens.windows(2).position(is_ignore);
        if let Some(at) = ignore {
            tokens.drain(at..at + 2);
        }
        let is_keyword = |token: &&TokenTree| is_word(token, "fn") || is_word(token, "mod");
        let mut rest = tokens.iter().skip_while(|token| !is_keyword(token)).skip(1);
        let name = rest.next().cloned().into_iter().collect();

        let (mut angles, mut generics, mut parameters) = (Angles::default(), Vec::new(), 0);
        for token in rest {
            match (angles.depth, token) {
                (0, TokenTree::Group(list)) => {
                    parameters = split(list.stream(), true).len();
                    break;
                }
                _ => generics.push(token.clone()),
            }
            angles.pass(token, true);
        }
        generics.pop();
        let mut generics = split(generics.into_iter().skip(1).collect(), true);
        generics.retain(|parameter| !is_punct(&parameter[0], '\''));
        let constant = generics.iter().position(|parameter| is_word(&parameter[0], "const"));
        Self {
            const_type: constant.iter().flat_map(|&at| &generics[at][3..]).cloned().collect(),
            has_const_first: constant == Some(0),
            tokens: tokens.into_iter().collect(),
            is_ignored: ignore.is_some(),
            name,
            parameters,
        }
    }
}

/// Returns the items of a list in square brackets, or `None` if `tokens` are anything else.
pub fn list_items(tokens: &TokenStream, are_types: bool) -> Option<Vec<TokenStream>> {
    match &Vec::from_iter(unwrapped(tokens.clone()))[..] {
        [TokenTree::Group(list)] if list.delimiter() == Delimiter::Bracket => {
            Some(split(list.stream(), are_types).into_iter().map(TokenStream::from_iter).collect())
        }
        _ => None,
    }
}

/// Replaces `#0`, `#1` and so on in `template` with `parts`. The user's tokens keep their hygiene.
pub fn fill(template: &str, parts: &[TokenStream]) -> TokenStream {
    fn replace(tokens: TokenStream, parts: &[TokenStream]) -> TokenStream {
        let (mut tokens, mut filled) = (tokens.into_iter().peekable(), TokenStream::new());
        while let Some(token) = tokens.next() {
            let number = tokens.peek().and_then(|next| next.to_string().parse::<usize>().ok());
            match (&token, number) {
                (TokenTree::Group(group), _) => {
                    let inside = Group::new(group.delimiter(), replace(group.stream(), parts));
                    filled.extend([TokenTree::from(inside)]);
                }
                (_, Some(number)) if is_punct(&token, '#') => {
                    filled.extend(parts[number].clone());
                    tokens.next();
                }
                _ => filled.extend([token]),
            }
        }
        filled
    }
    // The space keeps `<#0` from being read as one sign, and `f#0` as a prefix.
    replace(template.replace('#', " #").parse().expect("templates are Rust's tokens"), parts)
}

/// Follows how deep in `<…>` a list of tokens is.
#[derive(Default)]
struct Angles {
    depth: usize,
    previous: Option<(char, Spacing)>,
}

impl Angles {
    /// Updates the depth for one token. In an expression, only `::<` opens an angle bracket.
    fn pass(&mut self, token: &TokenTree, is_type: bool) {
        let follows_path = matches!(self.previous, Some((':', _)));
        if is_punct(token, '<') && (is_type || follows_path || self.depth > 0) {
            self.depth += 1;
        } else if is_punct(token, '>') && self.previous != Some(('-', Spacing::Joint)) {
            self.depth = self.depth.saturating_sub(1);
        }
        self.previous = match token {
            TokenTree::Punct(sign) => Some((sign.as_char(), sign.spacing())),
            _ => None,
        };
    }
}

/// Splits tokens at the commas outside angle brackets, and drops empty parts.
pub fn split(tokens: TokenStream, are_types: bool) -> Vec<Vec<TokenTree>> {
    let (mut parts, mut part, mut angles) = (Vec::new(), Vec::new(), Angles::default());
    for token in tokens {
        angles.pass(&token, are_types);
        if angles.depth == 0 && is_punct(&token, ',') {
            parts.push(std::mem::take(&mut part));
        } else {
            part.push(token);
        }
    }
    parts.into_iter().chain([part]).filter(|part| !part.is_empty()).collect()
}

/// Removes the group with no delimiters that `macro_rules!` puts around a fragment.
fn unwrapped(tokens: TokenStream) -> TokenStream {
    match &Vec::from_iter(tokens.clone())[..] {
        [TokenTree::Group(group)] if group.delimiter() == Delimiter::None => {
            unwrapped(group.stream())
        }
        _ => tokens,
    }
}

pub fn is_punct(token: &TokenTree, sign: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if *punct == sign)
}

fn is_word(token: &TokenTree, word: &str) -> bool {
    matches!(token, TokenTree::Ident(ident) if ident.to_string() == word)
}
