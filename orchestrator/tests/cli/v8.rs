//! The V8 back end, in Node.
