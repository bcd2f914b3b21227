//! Commands that run at the same time, or are killed, in one project.
