//! Runs a wasm module, or a script against a wasm-bindgen package, in Node's V8.
//!
//! `host.mjs` is Node's host around what JavaScript engines share, and `runtime` starts it.
//! `samples` come from V8's `log`, and `stacks` names them with the help of V8's `listing` of its
//! code.
//!
//! `--prof` logs the addresses on the stack, and `--print-wasm-code` prints each function's machine
//! code with its source positions. A position gives a wasm operator, and DWARF gives the inlined
//! functions there. Every call has a position, so callers are exact, and `placement` estimates the
//! leaf. Positions do not say which function V8 itself inlined, so its inlining is off while
//! sampling. Neither output is a stable interface.

mod listing;
mod log;
mod node;
mod placement;
mod runtime;
mod samples;
mod stacks;
mod tier;

use std::rc::Rc;

use twinprof_model::profile::BackendName;

use super::javascript::backend::{JavaScriptEngine, SAMPLERS};
use crate::capture::backend::{Capabilities, Role};
use crate::project::recipe::Platform;

const CAPABILITIES: Capabilities = Capabilities {
    name: BackendName("v8"),
    platform: Platform::Wasm,
    samplers: &SAMPLERS,
    has_layouts: false,
    counting_slowdown: 2,
    roles: &[
        (Role::Both, 1),
        (Role::Counting, 1),
        (Role::Tuning, 0),
        (Role::Following, 2),
        (Role::Packaging, 0),
    ],
    options: &[tier::OPTION, node::OPTION],
};

pub const V8: JavaScriptEngine = JavaScriptEngine {
    capabilities: &CAPABILITIES,
    find: |invocation| Ok(Rc::new(node::Node::find(invocation)?)),
    known_good: node::KNOWN_GOOD,
};
