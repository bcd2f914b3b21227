//! The code that counting adds.
//!
//! A caller passes its call site's slot, as a parameter or else in a global. The callee finds its
//! node there and keeps it in a local, so nothing is needed on return, and exceptions and tail
//! calls need no care.

use std::convert::Infallible;

use rustc_hash::FxHashMap;
use wasm_encoder::reencode::{Error, Reencode};
use wasm_encoder::{BlockType, BranchHint, Function, InstructionSink, MemArg, ValType};
use wasmparser::Operator;

use super::allocator::Hook;
use super::flow::Site;
use super::heap;
use super::layout::{FunctionLayout, Layout, MAILBOX, MAILBOX_SIGNAL, TABLE, TABLE_BITS};

/// The indexes of what counting adds to a module.
#[derive(Clone, Copy)]
pub struct Additions {
    /// The host's function, which knows every context.
    pub find: u32,
    /// The function that spares most calls of `find`.
    pub lookup: u32,
    pub memory: u32,
    pub slot: u32,
    pub logs_heap: bool,
}

impl Additions {
    fn at(self, offset: u64) -> MemArg {
        MemArg { offset, align: 2, memory_index: self.memory }
    }

    fn entry_slot(self) -> MemArg {
        self.at(TABLE.into())
    }

    fn entry_node(self) -> MemArg {
        self.at((TABLE + 4).into())
    }
}

/// The function's body with counters, and which of its branches are unlikely.
pub fn counting(
    reencoder: &mut impl Reencode<Error = Infallible>,
    layout: &Layout,
    function: &FunctionLayout,
    tag: i32,
    additions: Additions,
) -> Result<(Function, Vec<BranchHint>), Error<Infallible>> {
    let (mut locals, mut node) = (Vec::new(), function.parameters + u32::from(function.takes_slot));
    for declaration in function.body.get_locals_reader()? {
        let (count, kind) = declaration?;
        locals.push((count, reencoder.val_type(kind)?));
        node += count;
    }
    locals.extend([(1, ValType::I32), (1, ValType::I64)]);
    let logged = function.hook.filter(|_| additions.logs_heap);
    locals.extend(logged.map(|_| (4, ValType::I32)));
    let mut body = Body { code: Function::new(locals), hints: Vec::new(), additions, node };
    if function.takes_slot {
        body.enter_with_slot(tag, function.parameters);
    } else if layout.in_tables.contains(&function.index) {
        body.enter_by_table(tag, function.parameters, layout.functions.len());
    } else {
        body.enter(tag, function.parameters);
    }
    if let Some(size) = function.size_parameter() {
        let amount = body.amount();
        body.code.instructions().local_get(size).i64_extend_i32_u().local_set(amount);
        body.add_amount(function.allocated_bytes_counter());
    }
    let logs_result = logged.is_some_and(|hook| hook.size.is_some());
    if let Some(hook) = logged {
        body.begin_hook(hook);
    }

    let segments = &function.flow.segments;
    let counted = function.spanning.counted.iter().map(|&segment| segments[segment].site);
    let counters: FxHashMap<Site, usize> = counted.zip(FunctionLayout::FIRST_COUNTER..).collect();
    let ends_in_trap = segments.iter().zip(&function.spanning.ends_in_trap);
    let ends_in_trap: FxHashMap<Site, bool> =
        ends_in_trap.map(|(s, &ends_in_trap)| (s.site, ends_in_trap)).collect();

    for operator in function.body.get_operators_reader()?.into_iter_with_offsets() {
        let (mut operator, offset) = operator?;
        if let Operator::LocalGet { local_index }
        | Operator::LocalSet { local_index }
        | Operator::LocalTee { local_index } = &mut operator
        {
            *local_index += u32::from(function.takes_slot && *local_index >= function.parameters);
        }
        if let Some(&counter) = counters.get(&Site::Before(offset)) {
            body.add_one(counter);
        }
        if let Some(&counter) = counters.get(&Site::MissingElse(offset)) {
            body.code.instructions().else_();
            body.add_one(counter);
        }
        if let Ok(call) = function.calls.binary_search(&offset) {
            let is_parameter = matches!(operator,
                Operator::Call { function_index } | Operator::ReturnCall { function_index }
                    if layout.takes_slot(function_index));
            body.pass_slot(8 * function.first_slot() + 4 * call, is_parameter);
        }
        if let Operator::MemoryCopy { dst_mem: to, src_mem: from }
        | Operator::MemoryFill { mem: to @ from } = operator
        {
            let wide = layout.memories[to as usize] && layout.memories[from as usize];
            let copy = function.copies.partition_point(|&earlier| earlier < offset);
            body.add_length(function.first_copy_counter() + copy, wide);
        }
        if ends_in_trap.get(&Site::Taken(offset)) == Some(&true) {
            body.unlikely();
        }
        match (counters.get(&Site::Taken(offset)), &operator) {
            (Some(&counter), Operator::BrIf { relative_depth }) => {
                body.code.instructions().if_(BlockType::Empty);
                body.add_one(counter);
                body.code.instructions().br(relative_depth + 1).end();
            }
            (_, Operator::Return) if logs_result => body.return_from_hook(),
            (_, &Operator::ReturnCall { function_index }) if logs_result => {
                body.code.instructions().call(reencoder.function_index(function_index)?);
                body.return_from_hook();
            }
            _ => drop(body.code.instruction(&reencoder.instruction(operator)?)),
        }
    }
    if logs_result {
        body.return_from_hook();
        body.code.instructions().end();
    }
    Ok((body.code, body.hints))
}

struct Body {
    code: Function,
    hints: Vec<BranchHint>,
    additions: Additions,
    /// The local that holds the address of this context's node.
    node: u32,
}

impl Body {
    /// The local that holds a number of bytes to add.
    fn amount(&self) -> u32 {
        self.node + 1
    }

    fn enter(&mut self, tag: i32, parameters: u32) {
        let Self { additions, node, .. } = *self;
        let mut code = self.code.instructions();
        code.global_get(additions.slot).i32_load(additions.at(0)).local_tee(node);
        code.i32_load(additions.at(0)).i32_const(tag).i32_ne();
        self.retry_if_missed(tag, parameters);
    }

    /// Emits the entry of a function that may be called through a pointer. The slot of such a call
    /// often holds another function's node, so this goes straight to the table.
    fn enter_by_table(&mut self, tag: i32, parameters: u32, tags: usize) {
        let Self { additions, node, .. } = *self;
        let mut code = self.code.instructions();
        code.i32_const(tag);
        table_entry(&mut code, additions);
        code.local_tee(node).i32_load(additions.entry_slot()).global_get(additions.slot).i32_ne();
        self.retry_if_missed(tag, parameters);
        let mut code = self.code.instructions();
        code.local_get(node).i32_load(additions.entry_node()).local_set(node);
        if tags >= 1 << TABLE_BITS {
            code.local_get(node).i32_load(additions.at(0)).i32_const(tag).i32_ne();
            self.retry_if_missed(tag, parameters);
        }
    }

    /// Takes a condition, and if it holds, passes the first `arguments` locals to [`retry`].
    fn retry_if_missed(&mut self, tag: i32, arguments: u32) {
        self.unlikely();
        let mut code = self.code.instructions();
        code.if_(BlockType::Empty);
        (0..arguments).for_each(|argument| _ = code.local_get(argument));
        code.return_call(self.additions.lookup + tag as u32).end();
    }

    /// Emits the entry of a function that takes its slot as the local after its `parameters`.
    fn enter_with_slot(&mut self, tag: i32, parameters: u32) {
        let Self { additions, node, .. } = *self;
        self.code
            .instructions()
            .local_get(parameters)
            .i32_load(additions.at(0))
            .local_tee(node)
            .i32_eqz();
        self.retry_if_missed(tag, parameters + 1);
    }

    /// The locals of a hook's event, and a spare one.
    fn event(&self) -> ([u32; 4], u32) {
        ([self.node, self.node + 2, self.node + 3, self.node + 4], self.node + 5)
    }

    fn log_event(&mut self) {
        let ((event, spare), Additions { memory, find, .. }) = (self.event(), self.additions);
        heap::log_event(&mut self.code.instructions(), event, spare, memory, find);
    }

    /// Emits a hook's entry, which saves its parameters since the body may overwrite them. If the
    /// hook has a result, a block around the body catches it.
    fn begin_hook(&mut self, hook: Hook) {
        let ([_, freed, _, size], _) = self.event();
        for (parameter, local) in [(hook.freed, freed), (hook.size, size)] {
            if let Some(parameter) = parameter {
                self.code.instructions().local_get(parameter).local_set(local);
            }
        }
        if hook.size.is_some() {
            self.code.instructions().block(BlockType::Result(ValType::I32));
        } else {
            self.log_event();
        }
    }

    fn return_from_hook(&mut self) {
        let ([_, _, block, _], _) = self.event();
        self.code.instructions().local_tee(block);
        self.log_event();
        self.code.instructions().return_();
    }

    /// Hints that the branch emitted next is unlikely to be taken.
    fn unlikely(&mut self) {
        let branch_func_offset = self.code.byte_len() as u32;
        self.hints.push(BranchHint { branch_func_offset, branch_hint_value: 0 });
    }

    fn pass_slot(&mut self, byte: usize, is_parameter: bool) {
        let mut code = self.code.instructions();
        code.local_get(self.node).i32_const(byte as i32).i32_add();
        if !is_parameter {
            code.global_set(self.additions.slot);
        }
    }

    fn add_one(&mut self, word: usize) {
        let counter = self.additions.at(8 * word as u64);
        let mut code = self.code.instructions();
        code.local_get(self.node).local_get(self.node).i64_load(counter);
        code.i64_const(1).i64_add().i64_store(counter);
    }

    fn add_amount(&mut self, word: usize) {
        let (counter, amount) = (self.additions.at(8 * word as u64), self.amount());
        let mut code = self.code.instructions();
        code.local_get(self.node).local_get(self.node).i64_load(counter);
        code.local_get(amount).i64_add().i64_store(counter);
    }

    /// Adds the length on top of the stack, and leaves it there.
    fn add_length(&mut self, word: usize, wide: bool) {
        let amount = self.amount();
        let mut code = self.code.instructions();
        if wide {
            code.local_tee(amount);
        } else {
            code.i64_extend_i32_u().local_tee(amount).i32_wrap_i64();
        }
        self.add_amount(word);
    }
}

/// Builds the helper that fills the slot and enters the function again. These helpers follow
/// `lookup`, in the order of the tags. A call in the function itself would make it save registers
/// at every entry, miss or not.
pub fn retry(function: &FunctionLayout, tag: i32, additions: Additions) -> Function {
    let mut retry = Function::new([]);
    let mut code = retry.instructions();
    // The global must never be left at such a slot, where another function would put its node.
    if function.takes_slot {
        code.global_get(additions.slot).local_get(function.parameters).global_set(additions.slot);
    }
    code.i32_const(tag).call(additions.lookup).drop();
    if function.takes_slot {
        code.global_set(additions.slot);
    }
    (0..function.parameters + u32::from(function.takes_slot))
        .for_each(|parameter| _ = code.local_get(parameter));
    code.return_call(function.index + 1).end();
    retry
}

/// Takes a tag, and leaves the offset of the table's entry for it and the current slot. The factor is
/// odd, so one slot's tags get different entries for as long as the table has enough.
fn table_entry(code: &mut InstructionSink, additions: Additions) {
    code.i32_const(8 * 0x9e37).i32_mul();
    code.global_get(additions.slot).i32_const(1).i32_shl().i32_add();
    code.i32_const((8 << TABLE_BITS) - 8).i32_and();
}

/// Puts the node for a tag in the current slot, and in a table by slot and tag. Only if neither has
/// it does that cost a call to the host.
pub fn lookup(additions: Additions) -> Function {
    let (tag, slot, entry, node) = (0, 1, 2, 3);
    let (entry_slot, entry_node) = (additions.entry_slot(), additions.entry_node());
    let mut function = Function::new([(3, ValType::I32)]);
    let mut code = function.instructions();

    code.global_get(additions.slot).local_set(slot).local_get(tag);
    table_entry(&mut code, additions);
    code.local_tee(entry)
        .i32_load(entry_node)
        .local_tee(node)
        .i32_load(additions.at(0))
        .local_get(tag)
        .i32_ne();
    code.local_get(entry).i32_load(entry_slot).local_get(slot).i32_ne().i32_or();
    code.if_(BlockType::Empty);
    code.local_get(slot).i32_load(additions.at(0)).local_tee(node).i32_load(additions.at(0));
    code.local_get(tag).i32_ne().if_(BlockType::Empty);
    code.local_get(tag).local_get(slot).call(additions.find).local_set(node).end();
    code.local_get(entry).local_get(node).i32_store(entry_node);
    code.local_get(entry).local_get(slot).i32_store(entry_slot);
    // The host could not do this during the start function, when JavaScript has no exports yet.
    code.local_get(node).local_get(tag).i32_store(additions.at(0));
    code.end();

    code.local_get(slot).local_get(node).i32_store(additions.at(0)).local_get(node).end();
    function
}

/// Builds the `find` of a module within a component, where no import reaches the host.
pub fn find_by_mailbox(additions: Additions) -> Function {
    let [first, second] = [MAILBOX, MAILBOX + 4].map(|word| additions.at(word.into()));
    let mut function = Function::new([]);
    let mut code = function.instructions();
    code.i32_const(0).local_get(0).i32_store(first).i32_const(0).local_get(1).i32_store(second);
    code.i32_const(MAILBOX_SIGNAL.cast_signed()).memory_grow(additions.memory).drop();
    code.i32_const(0).i32_load(first).end();
    function
}

/// Builds the wrapper that restores the slot after an export within a component. The host cannot
/// reset it there, and the next call from outside would seem to come from the previous call site.
pub fn restoring_slot(function: &FunctionLayout, additions: Additions) -> Function {
    let (mut wrapper, saved) = (Function::new([(1, ValType::I32)]), function.parameters);
    let mut code = wrapper.instructions();
    code.global_get(additions.slot).local_set(saved);
    (0..function.parameters).for_each(|parameter| _ = code.local_get(parameter));
    code.call(function.index + 1).local_get(saved).global_set(additions.slot).end();
    wrapper
}
