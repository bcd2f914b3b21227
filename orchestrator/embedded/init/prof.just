# twinprof's recipes. Flags after a recipe's own arguments go to twinprof: just prof before --alloc

twinprof := "twinprof"

# [CAPTURE]: record both back ends, and print both summaries
[no-exit-message, positional-arguments]
prof *args:
    @{{ twinprof }} record both "$@"

# [CAPTURE] [perf.data] [perf.txt]: record natively, keep perf's files where asked, print the summary
[no-exit-message, positional-arguments]
prof-native *args:
    @{{ quote(just_executable()) }} --justfile {{ quote(justfile()) }} _prof-record native "--perf-data --perf-text" "$@"

# [CAPTURE] [firefox.json]: record in wasmtime, and print the summary
[no-exit-message, positional-arguments]
prof-wasm *args:
    @{{ quote(just_executable()) }} --justfile {{ quote(justfile()) }} _prof-record wasm --firefox "$@"

# [CAPTURE] [firefox.json]: record in V8, and print the summary
[no-exit-message, positional-arguments]
prof-v8 *args:
    @{{ quote(just_executable()) }} --justfile {{ quote(justfile()) }} _prof-record v8 --firefox "$@"

# [CAPTURE]: print a capture's summary
[no-exit-message, positional-arguments]
prof-summary *args:
    @{{ twinprof }} summary "$@"

# Show what changed between two captures, given as names or as files
[no-exit-message, positional-arguments]
prof-diff before after *flags:
    @{{ twinprof }} diff "$@"

# [BASE_REV [REV]]: prove whether the working tree is faster than HEAD
[no-exit-message, positional-arguments]
prof-ab *args:
    @{{ twinprof }} ab "$@"

# GOOD [BAD]: find the commits at which an exact count stepped
[no-exit-message, positional-arguments]
prof-bisect *args:
    @{{ twinprof }} bisect "$@"

# [FILE]: show whose bytes a build is made of
[no-exit-message, positional-arguments]
prof-size *args:
    @{{ twinprof }} size "$@"

# Search build settings for a faster or smaller build
[no-exit-message, positional-arguments]
prof-tune *args:
    @{{ twinprof }} tune "$@"

# Name the functions that grow faster than the input
[no-exit-message, positional-arguments]
prof-scale *args:
    @{{ twinprof }} scale "$@"

# [--pid PID | -- COMMAND...]: follow memory, threads, descriptors and CPU over time
[no-exit-message, positional-arguments]
prof-resources *args:
    @{{ twinprof }} resources "$@"

# [PATTERN]: measure one iteration of each case of the benchmark suites
[no-exit-message, positional-arguments]
prof-benches *args:
    @{{ twinprof }} benches "$@"

# [CAPTURE [AFTER]] [-o FILE]: write a report, as .html, .md or .svg
[no-exit-message, positional-arguments]
prof-report *args:
    @{{ twinprof }} report "$@"

# [set|check|tighten|accept --why TEXT]: keep ceilings on exact counts
[no-exit-message, positional-arguments]
prof-budget *args="check":
    @{{ twinprof }} budget "$@"

# Print the working loop in a page
[no-exit-message, positional-arguments]
prof-guide *args:
    @{{ twinprof }} guide "$@"

# Takes the leading arguments as the capture and then as a value for each of `file_flags`.
[no-exit-message, positional-arguments]
_prof-record backend file_flags *args:
    #!/usr/bin/env bash
    shift 2
    words=()
    for flag in "" {{ file_flags }}; do
        [[ $# -gt 0 && $1 != -* ]] || break
        [[ -z $1 ]] || words+=(${flag:+"$flag"} "$1")
        shift
    done
    exec {{ twinprof }} record {{ backend }} "${words[@]}" "$@"
