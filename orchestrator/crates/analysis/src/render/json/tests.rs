//! Makes docs/schema.json from the types that are printed, and fails when the file is behind them.

use std::path::Path;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{Schema, json_schema};

use super::*;
use crate::render::html::PageData;

fn schema() -> Schema {
    // Validators refuse formats that they do not know, such as `uint64`.
    let without_formats = RecursiveTransform(|schema: &mut Schema| _ = schema.remove("format"));
    let settings = SchemaSettings::draft2020_12().for_serialize().with_transform(without_formats);
    let mut types = settings.into_generator();
    let commands = [
        ("record", types.subschema_for::<OneOrEach<Summary>>()),
        ("summary", types.subschema_for::<OneOrEach<Summary>>()),
        ("callers", types.subschema_for::<OneOrEach<Callers>>()),
        ("lines", types.subschema_for::<Lines>()),
        ("why", types.subschema_for::<Why>()),
        ("diff", types.subschema_for::<Diff>()),
        ("backends", types.subschema_for::<Backends>()),
        ("ab", types.subschema_for::<ab::Ab>()),
        ("ab-benches", types.subschema_for::<ab::AbCases>()),
        ("benches", types.subschema_for::<Benches>()),
        ("bisect", types.subschema_for::<Bisect>()),
        ("size", types.subschema_for::<Vec<Size>>()),
        ("tune", types.subschema_for::<Tune>()),
        ("scale", types.subschema_for::<Scale>()),
        ("resources", types.subschema_for::<Resources>()),
        ("budget", types.subschema_for::<Budgets>()),
        ("list", types.subschema_for::<Captures>()),
        ("ledger", types.subschema_for::<Ledger>()),
        ("guide", types.subschema_for::<Guide>()),
        ("doctor", types.subschema_for::<Findings>()),
        ("report", types.subschema_for::<PageData>()),
    ];
    let mut outputs = Vec::new();
    for (command, schema) in commands {
        types.definitions_mut().insert(command.to_owned(), schema.into());
        outputs.push(Schema::new_ref(format!("#/$defs/{command}")));
    }
    json_schema!({
        "$schema": types.settings().meta_schema,
        "title": "twinprof",
        "description": "What twinprof prints with --format json. #/$defs/COMMAND is one command's.",
        "anyOf": outputs,
        "$defs": types.take_definitions(true),
    })
}

#[test]
fn the_published_schema_is_that_of_the_types() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../docs/schema.json");
    let made = pretty(&schema()) + "\n";
    if std::env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
        std::fs::write(&path, &made).unwrap();
    }
    assert!(
        std::fs::read_to_string(&path).unwrap() == made,
        "docs/schema.json is out of date; run this test with INSTA_UPDATE=always"
    );
}
