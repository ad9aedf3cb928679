// Vitest, through its state after a run. `--reporter` would displace the project's reporters.

const Module = require("module");
const { pathToFileURL } = require("url");
const { Call, wrap } = require("./call.cjs");

exports.program = /\/vitest\/vitest\.mjs$/;

exports.start = () => {
  globalThis.coasePatchVitest = patch;
  if (Module.registerHooks) {
    Module.registerHooks({ load: (url, context, next) => expose(url, next(url, context)) });
  } else Module.register?.(pathToFileURL(__filename));
};

/** The hook for `Module.register`. */
exports.load = async (url, context, next) => expose(url, await next(url, context));

/** An ES module can be patched only as it loads. */
function expose(url, loaded) {
  const isVitest =
    url.includes("/vitest/dist/") && /^(class Vitest|var Vitest = class) /m.test(loaded.source);
  return isVitest ? { ...loaded, source: `${loaded.source}\ncoasePatchVitest(Vitest);` } : loaded;
}

function patch(Vitest) {
  wrap(Vitest.prototype, "start", async function (start, ...args) {
    const call = this.mode === "benchmark" ? null : Call.begin();
    if (!call) return start(...args);
    for (const { config } of [this, ...this.projects]) config.bail = 0;
    const result = await start(...args).catch((error) => {
      call.end(error.code === "VITEST_FILES_NOT_FOUND" ? 0 : 1);
      throw error;
    });
    for (const file of this.state.getFiles()) record(call, file, file, [file.projectName]);
    const { coverage, dangerouslyIgnoreUnhandledErrors } = this.config;
    if (this.state.getUnhandledErrors().length && !dangerouslyIgnoreUnhandledErrors) {
      call.problems.add("build_failed");
    }
    // After a failure, Vitest may not have compared the coverage with its thresholds.
    if (call.failed && coverage.enabled && coverage.thresholds) call.problems.add("stopped_early");
    process.exitCode = call.end(process.exitCode);
    return result;
  });
}

function record(call, file, task, titles, suiteFailed = false) {
  const { state, errors } = task.result ?? {};
  if (!task.tasks) {
    const passed = state === "pass" && !task.fails;
    const failed = state === "fail" || suiteFailed;
    call.add(file.filepath, titles, failed ? "failed" : passed ? "passed" : "skipped");
    return;
  }
  // A suite has errors of its own if it could not load, or if one of its hooks failed.
  const failed = Boolean(errors?.length);
  if (failed && !task.tasks.length) call.problems.add("build_failed");
  for (const each of task.tasks) {
    record(call, file, each, [...titles, each.name], failed || suiteFailed);
  }
}
