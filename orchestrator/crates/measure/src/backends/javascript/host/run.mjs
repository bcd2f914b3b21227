// Makes all the runs that a plan asks for, in whichever engine supplies a Host.

import { Counter } from "./counting.mjs";
import { Diagnosis } from "./diagnosis.mjs";
import { describe } from "./failure.mjs";
import { loadModule } from "./module.mjs";
import { loadPackage } from "./package.mjs";
import { Kind, NOTHING, framed, textOf, utf8 } from "./records.mjs";

/** @import { Send } from "./records.mjs" */
/** @import { CountingPlan, Failure, Frame, ModulePlan, Plan } from "./wire.mjs" */

/** @typedef {(bytes: Uint8Array) => void} Write */

/**
 * What an engine's runtime must provide. Runs are numbered from 1, and warm-ups below that.
 * @typedef {object} Host
 * @property {() => bigint} wallNs
 * @property {() => bigint} cpuNs
 * @property {(value: unknown) => string} inspect Spells a thrown value that is no Error.
 * @property {(stack: string) => Frame[]} frames Reads an Error's stack.
 * @property {(path: string) => Promise<any>} importFile
 * @property {() => Promise<unknown>} pause Lets the event loop take a turn.
 * @property {() => void} collectGarbage
 * @property {(run: number) => Write} records
 * @property {(run: number, bytes: Uint8Array) => void} addOutput
 * @property {(program: ModulePlan, variables: Record<string, string>, run: number) => Wasi} openWasi
 * @property {(plan: CountingPlan) => Channel} [openCounting]
 * @property {(report: Report) => void} finish
 */

/**
 * @typedef {object} Wasi
 * @property {Record<string, Function>} imports
 * @property {(memory: WebAssembly.Memory) => void} start
 * @property {() => void} close
 */

/** @typedef {{write: Write, read: (reply: Uint32Array) => number}} Channel */
/** @typedef {{failure: Failure | null, missingGlobal: string | null, stubbedImports: string[], loading: Loading}} Report */
/** @typedef {Record<string, number>} Loading The nanoseconds of each step before the first run. */
/** @typedef {(send: Send, run: number) => void | Promise<void>} Workload One run. */

/**
 * @typedef {object} Environment
 * @property {Host} host
 * @property {WebAssembly.Module} module
 * @property {(imports: WebAssembly.Imports) => {exports: WebAssembly.Exports}} instantiate
 * @property {<T>(step: string, work: () => T) => Promise<Awaited<T>>} timed Times a step of loading.
 * @property {boolean} hasBegun The first run began before the loading did.
 * @property {Counter | undefined} counter
 * @property {Set<string>} stubbedImports
 * @property {number} sizeFactor
 */

export class Session {
  #plan;
  #host;
  #counter;
  #diagnosis;
  /** @type {Set<string>} */
  #stubbedImports = new Set();
  /** @type {string | null} The last panic, or the error that the workload returned. */
  #message = null;
  #hasReported = false;
  /** @type {Loading} */
  #loading = {};

  /**
   * @param {Plan} plan
   * @param {Host} host
   */
  constructor(plan, host) {
    this.#plan = plan;
    this.#host = host;
    if (plan.counting && host.openCounting) {
      this.#counter = new Counter(plan.counting, host.openCounting(plan.counting));
    }
    if (plan.diagnosis) this.#diagnosis = new Diagnosis(plan.diagnosis);
  }

  /** @param {BufferSource} bytes The module. */
  async runAll(bytes) {
    const { program, warmUps, runs, sizeFactor, isCold } = this.#plan;
    // The script's own loading is no part of the package's first call.
    if (isCold && program.kind === "package") await this.#host.importFile(program.script);
    const sendCold = isCold ? this.#sender(this.#host.records(1)) : undefined;
    sendCold?.(Kind.BEGIN);
    /** @type {<T>(step: string, work: () => T) => Promise<Awaited<T>>} */
    const timed = async (step, work) => {
      sendCold?.(Kind.PHASE_BEGIN, utf8(step));
      const started = this.#host.wallNs();
      const result = await work();
      this.#loading[`${step}_ns`] = Number(this.#host.wallNs() - started);
      sendCold?.(Kind.PHASE_END, utf8(step));
      return result;
    };
    const module = await timed("compile", () => new WebAssembly.Module(bytes));
    const watcher = this.#counter ?? this.#diagnosis;
    /** @type {Environment} */
    const environment = {
      host: this.#host,
      module,
      instantiate: (imports) =>
        watcher?.instantiate(module, imports) ?? new WebAssembly.Instance(module, imports),
      timed,
      hasBegun: isCold,
      counter: this.#counter,
      stubbedImports: this.#stubbedImports,
      sizeFactor,
    };
    this.#counter?.makeGlobalsRepeatable();
    const workload =
      program.kind === "module"
        ? loadModule(program, environment)
        : await loadPackage(program, environment);
    for (let run = 1 - warmUps; run <= runs; run++) {
      await workload(sendCold ?? this.#sender(this.#host.records(run)), run);
      // Finalizers and finished compilations get their turn here, between the runs.
      await this.#host.pause();
    }
    this.#finish(null);
  }

  /**
   * @param {unknown} thrown
   * @param {Write} toLauncher
   */
  fail(thrown, toLauncher) {
    if (this.#hasReported) return;
    const message = this.#message ?? this.#diagnosis?.panicMessage() ?? null;
    // Without this the launcher would report an early exit, in place of the cause.
    toLauncher(framed(Kind.DONE, NOTHING, this.#host));
    this.#finish(describe(thrown, message, this.#host));
  }

  /**
   * @param {Write} write
   * @returns {Send}
   */
  #sender(write) {
    return (kind, payload = NOTHING) => {
      if (kind === Kind.PANIC) this.#message = textOf(payload);
      if (kind === Kind.ERROR) this.#message = `Error: ${textOf(payload)}`;
      if (kind !== Kind.SIZE) this.#counter?.record(kind, payload);
      write(framed(kind, payload, this.#host));
    };
  }

  /** @param {Failure | null} failure */
  #finish(failure) {
    this.#hasReported = true;
    const missingGlobal = this.#diagnosis?.missingGlobal ?? null;
    this.#host.finish({
      failure,
      missingGlobal,
      stubbedImports: [...this.#stubbedImports],
      loading: this.#loading,
    });
  }
}
