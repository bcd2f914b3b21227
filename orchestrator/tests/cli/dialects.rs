//! Other tools' files, as those tools really write them.
