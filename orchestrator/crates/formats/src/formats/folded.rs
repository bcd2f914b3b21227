//! Folded stacks: on each line, frames from the root joined by `;`, then a count.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Result;
use rustc_hash::FxHashMap;
use twinprof_model::profile::{
    CaveatKind, Frame, Function, LabelsId, LocationId, Metric, Profile, Sample, names,
};

use super::input::Input;
use super::lines::each_line;
use super::tally::{Amount, Tally, ensure_shallow};

pub fn is_comment(line: &[u8]) -> bool {
    let Some(rest) = line.strip_prefix(b"#").or(line.strip_prefix(b"//")) else { return false };
    // JavaScript's private methods and Bazel's labels start like comments, but with no space.
    rest.first().is_none_or(|byte| b" \t#/".contains(byte)) || !is_stack(line)
}

pub fn is_stack(line: &[u8]) -> bool {
    split_count(line).is_some()
}

fn split_count(line: &[u8]) -> Option<(&[u8], Amount)> {
    let space = line.iter().rposition(u8::is_ascii_whitespace)?;
    Some((line[..space].trim_ascii(), Amount::parse(&line[space + 1..])?))
}

fn ends_java_class(before: &[u8], after: &[u8]) -> bool {
    let frame = || before.rsplit(|byte| *byte == b';').next().unwrap_or_default();
    after.starts_with(b")") || after.starts_with(b"::") && frame().starts_with(b"L")
}

/// A `;` splits frames, except in a Rust array type, `[u8; 32]`, or a Java class, `La;::f(Lb;)`.
fn frames(stack: &[u8]) -> impl Iterator<Item = &[u8]> {
    let (mut open_brackets, mut position) = (0_u32, 0);
    let is_separator = move |byte: &u8| {
        position += 1;
        match byte {
            b'[' => open_brackets += 1,
            b']' => open_brackets = open_brackets.saturating_sub(1),
            b';' if ends_java_class(&stack[..position - 1], &stack[position..]) => {}
            b';' if open_brackets == 0 || stack.get(position) != Some(&b' ') => {
                open_brackets = 0;
                return true;
            }
            _ => {}
        }
        false
    };
    // tracing-flame puts a space after each separator.
    stack.split(is_separator).map(<[u8]>::trim_ascii).filter(|frame| !frame.is_empty())
}

/// Returns the name, which may be empty, in an outer frame that stands for a thread or a process
/// and holds its id. `has_pids` says that every stack starts with `name-PID`, which alone could be
/// a function.
fn thread_name(frame: &str, has_pids: bool) -> Option<&str> {
    let is_id = |id: &str| id == "?" || id.parse::<u32>().is_ok();
    if let Some(rest) = frame.strip_prefix("ThreadId(") {
        // tracing-flame: `ThreadId(1)-main`
        let (id, name) = rest.split_once(')')?;
        is_id(id).then(|| name.strip_prefix('-').unwrap_or(name))
    } else if let Some(rest) = frame.strip_prefix("Thread_") {
        // sample: `Thread_157: worker`
        let (id, name) = rest.split_once([':', ' ']).unwrap_or((rest, ""));
        is_id(id).then(|| name.trim())
    } else if let Some(rest) = frame.strip_prefix("thread (") {
        // py-spy: `thread (0x7F10): MainThread`
        Some(rest.split_once(')')?.1.trim_start_matches([':', ' ']))
    } else if let Some(rest) = frame.strip_prefix("process ") {
        // py-spy: `process 12:"python a.py"`
        let (id, command) = rest.split_once(':')?;
        is_id(id).then(|| command.trim_matches('"'))
    } else {
        // stackcollapse-perf: `app-12/13` with --tid, and `app-12` with --pid
        let (name, ids) = frame.rsplit_once('-')?;
        let has_ids = match ids.split_once('/') {
            Some((pid, tid)) => is_id(pid) && is_id(tid),
            // A smaller number is more likely part of a thread's name, as in `worker-2`.
            None => ids == "?" || has_pids && is_id(ids) && ids.len() > 2,
        };
        has_ids.then_some(name)
    }
}

/// Turns the text of stacks into the model's.
#[derive(Default)]
struct Stacks {
    has_pids: bool,
    frames: FxHashMap<Box<[u8]>, KnownFrame>,
    locations: Vec<LocationId>,
    /// The latest physical frame, and those inlined into it.
    chain: Vec<Frame>,
}

#[derive(Clone, Copy)]
struct KnownFrame {
    frame: Frame,
    alone: LocationId,
    is_inlined: bool,
    /// The thread's labels, if the frame stands for a thread.
    labels: Option<LabelsId>,
}

impl Stacks {
    fn sample(&mut self, text: &[u8], mut labels: LabelsId, tally: &mut Tally) -> Result<Sample> {
        self.locations.clear();
        // Inlined frames join the location before them, once their run has ended.
        let mut frame_texts = frames(text).peekable();
        while let Some(text) = frame_texts.next() {
            let known = self.frame(text, tally);
            labels = known.labels.unwrap_or(labels);
            if known.is_inlined && self.locations.pop().is_some() {
                self.chain.push(known.frame);
                while let Some(next) =
                    frame_texts.next_if(|next| self.frame(next, tally).is_inlined)
                {
                    let next = self.frame(next, tally);
                    self.chain.push(next.frame);
                }
                ensure_shallow(self.chain.len())?;
                self.chain.reverse();
                self.locations.push(tally.builder.location(&self.chain));
            } else {
                self.chain.clear();
                self.chain.push(known.frame);
                self.locations.push(known.alone);
            }
        }
        self.locations.reverse();
        tally.sample(&self.locations, labels)
    }

    /// Interns a frame. Its name stays as the file has it, since views clean names.
    fn frame(&mut self, text: &[u8], tally: &mut Tally) -> KnownFrame {
        if let Some(known) = self.frames.get(text) {
            return *known;
        }
        let name = String::from_utf8_lossy(text);
        let thread = thread_name(&name, self.has_pids);
        let (file, line) = names::source_line(&name).unwrap_or_default();
        let function = tally.builder.function(&Function {
            system_name: thread.map(names::thread).unwrap_or_default(),
            file: file.to_owned(),
            ..Function::named(&name)
        });
        let frame = Frame::new(function, line);
        let known = KnownFrame {
            frame,
            alone: tally.builder.location(&[frame]),
            is_inlined: names::is_marked_inlined(&name),
            labels: thread
                .map(|short| tally.thread(Some(if short.is_empty() { &name } else { short }))),
        };
        *self.frames.entry(text.into()).or_insert(known)
    }
}

pub fn read(input: Input) -> Result<Profile> {
    let first_stacks =
        || input.head_lines().filter(|line| !is_comment(line)).filter_map(split_count);
    // A name may end in a number, so a file has two counts only if every line does.
    let is_differential = first_stacks().all(|(rest, _)| is_stack(rest));
    let has_pids = first_stacks()
        .filter_map(|(stack, _)| frames(stack).next())
        .all(|root| thread_name(&String::from_utf8_lossy(root), true).is_some());
    let mut tally = Tally::default();
    let count = tally.metric("count", "count");
    let before = is_differential.then(|| tally.metric("before", "count"));
    let labels = tally.thread(None);
    let mut stacks = Stacks { has_pids, ..Stacks::default() };

    let unread = each_line(input, |line, _| {
        if line.is_empty() || is_comment(line.trim_ascii_start()) {
            return Ok(true);
        }
        let Some((rest, amount)) = split_count(line) else { return Ok(false) };
        let (text, earlier) = match before.map(|_| split_count(rest)) {
            None => (rest, None),
            Some(Some((text, earlier))) => (text, Some(earlier)),
            Some(None) => return Ok(false),
        };
        let sample = stacks.sample(text, labels, &mut tally)?;
        for (metric, amount) in [(count, amount)].into_iter().chain(before.zip(earlier)) {
            tally.add(sample, metric, amount, 0)?;
        }
        Ok(true)
    })?;
    let mut profile = tally.finish(Some(count))?;
    profile.caveats.extend(unread);
    profile.caveats.extend(before.map(|_| {
        CaveatKind::TwoCounts.says(
            "Every line ends in two numbers, which are taken for counts before and after; `twinprof \
             summary --metric before` shows the first. If they are part of the names, put `;` after \
             each name.",
        )
    }));
    Ok(profile)
}

pub fn write(profile: &Profile, metric: &Metric, out: &mut impl Write) -> Result<()> {
    let names: Vec<String> = profile.functions().iter().map(|f| as_one_frame(&f.name)).collect();
    let mut sums: BTreeMap<String, i64> = BTreeMap::new();
    for (stack, value) in profile.weighted_stacks(metric) {
        let frames = profile.frames(stack).rev().map(|frame| &*names[frame.function.index()]);
        *sums.entry(Vec::from_iter(frames).join(";")).or_default() += value;
    }
    let scale = 10_u64.pow(metric.decimals.into());
    for (stack, sum) in sums {
        // An empty frame keeps a name from passing for a comment or for a second count.
        let start = if stack.starts_with(['#', '/', '{']) { ";" } else { "" };
        let end = if stack.is_empty() || is_stack(stack.as_bytes()) { ";" } else { "" };
        let (sign, size) = (if sum < 0 { "-" } else { "" }, sum.unsigned_abs());
        write!(out, "{start}{stack}{end} {sign}{}", size / scale)?;
        match metric.decimals.into() {
            0 => writeln!(out)?,
            decimals => writeln!(out, ".{:0decimals$}", size % scale)?,
        }
    }
    Ok(())
}

/// Makes a name safe to write as one frame. The format has no escapes and other tools split at
/// every `;`, so that becomes `:`, as in their own output.
fn as_one_frame(name: &str) -> String {
    let name = name.replace(char::is_control, " ").trim().replace(';', ":");
    if name.is_empty() { names::unknown(None) } else { name }
}
