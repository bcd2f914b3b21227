//! A full-text index for JavaScript. `workload.mjs` calls it as a page would.
//!
//! [`Index::search`] has the usual fault of such packages: it calls JavaScript once for each hit.
//! `--metric crossings` shows that, and [`Index::search_at_once`] is the cure.

use std::collections::BTreeMap;

use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    /// Any object with this method.
    pub type Listener;

    #[wasm_bindgen(method)]
    fn found(this: &Listener, document: u32, word: &str);
}

#[wasm_bindgen]
#[derive(Default)]
pub struct Index {
    documents_by_word: BTreeMap<String, Vec<u32>>,
    documents: u32,
}

#[wasm_bindgen]
impl Index {
    #[wasm_bindgen(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    pub fn add(&mut self, text: &str) {
        for word in words(text) {
            let documents = self.documents_by_word.entry(word).or_default();
            if documents.last() != Some(&self.documents) {
                documents.push(self.documents);
            }
        }
        self.documents += 1;
    }

    /// Tells `listener` of each word that starts with `prefix`, in each document.
    pub fn search(&self, prefix: &str, listener: &Listener) {
        for (document, word) in self.hits(prefix) {
            listener.found(document, word);
        }
    }

    /// The document of each of those hits.
    #[wasm_bindgen(js_name = searchAtOnce)]
    pub fn search_at_once(&self, prefix: &str) -> Vec<u32> {
        self.hits(prefix).map(|(document, _)| document).collect()
    }

    fn hits<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (u32, &'a str)> {
        let later = self.documents_by_word.range(prefix.to_owned()..);
        let matching = later.take_while(move |(word, _)| word.starts_with(prefix));
        matching.flat_map(|(word, documents)| documents.iter().map(|&document| (document, &**word)))
    }
}

fn words(text: &str) -> impl Iterator<Item = String> {
    let words = text.split(|character: char| !character.is_alphanumeric());
    words.filter(|word| !word.is_empty()).map(str::to_lowercase)
}
