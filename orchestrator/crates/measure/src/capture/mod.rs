//! Measures a build on any back end: one loop records, one runs pairs and one counts.

pub mod backend;
pub mod benchmark;
pub mod calibration;
pub mod cases;
pub mod count;
pub mod following;
pub mod launcher;
pub mod notes;
mod operations;
pub mod pairs;
pub mod protocol;
pub mod record;
pub mod reported;
pub mod samples;
pub mod settings;
pub mod timeline;
