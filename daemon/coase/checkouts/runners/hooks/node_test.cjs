// `node --test`, through one more reporter, which this module also is.

const { spawnSync } = require("child_process");
const fs = require("fs");
const os = require("os");
const path = require("path");
const { fileURLToPath, pathToFileURL } = require("url");
const { Call } = require("./call.cjs");

module.exports = async function* report(source) {
  for await (const { type, data } of source) {
    if (!["test:start", "test:pass", "test:fail"].includes(type)) continue;
    const { name, nesting, file, skip, todo, details } = data;
    const cause = details?.error?.failureType;
    const skipped = [skip, todo].some((reason) => reason !== undefined && reason !== false);
    const suite = details?.type === "suite";
    yield `${JSON.stringify({ type, name, nesting, file, skipped, suite, cause })}\n`;
  }
};

/** Node has read its options by now, so only a new process can have another reporter. */
module.exports.restart = () => {
  if (!process.allowedNodeEnvironmentFlags.has("--test-reporter")) return;
  const call = new Call();
  const events = `${call.stem}.events`;
  const args = [...reporterOptions(events), ...process.execArgv, ...process.argv.slice(1)];
  const { status, signal } = spawnSync(process.execPath, args, { stdio: "inherit" });
  if (signal || !fs.existsSync(events)) call.problems.add("build_failed");
  else record(call, fs.readFileSync(events, "utf8").split("\n").filter(Boolean).map(JSON.parse));
  // Node does not say whether a coverage threshold failed too.
  if (call.failed && args.some((arg) => /^--test-coverage-(lines|branches|functions)/.test(arg))) {
    call.problems.add("stopped_early");
  }
  process.exit(call.end(status ?? 128 + os.constants.signals[signal]));
};

/** With two reporters Node assumes nothing, so its defaults have to be spelled out. */
function reporterOptions(events) {
  const given = [process.env.NODE_OPTIONS, ...process.execArgv].join(" ");
  const usual = parseInt(process.versions.node) >= 23 || process.stdout.isTTY ? "spec" : "tap";
  const ours = `--test-reporter=${pathToFileURL(__filename)}`;
  const destination = `--test-reporter-destination=${events}`;
  const stdout = "--test-reporter-destination=stdout";
  if (given.includes("--test-reporter-destination")) return [ours, destination];
  if (process.env.NODE_OPTIONS?.includes("--test-reporter")) return [stdout, ours, destination];
  const theirs = given.includes("--test-reporter") ? [] : [`--test-reporter=${usual}`];
  return [ours, destination, ...theirs, stdout];
}

function record(call, events) {
  const titles = [];
  for (const { type, name, nesting, file = "", skipped, suite, cause } of events) {
    titles.splice(nesting, Infinity, name);
    if (type === "test:start") continue;
    const source = file.startsWith("file:") ? fileURLToPath(file) : file;
    const failed = type === "test:fail" && !skipped;
    // A file is reported as a test if it defines none, or if its process fails outside of them.
    const isFile = nesting === 0 && path.resolve(name) === source;
    if (failed && (isFile || (suite && cause !== "subtestsFailed"))) {
      call.problems.add("build_failed");
    } else if (!suite) {
      call.add(source, isFile ? [] : titles, failed ? "failed" : skipped ? "skipped" : "passed");
    }
  }
}
