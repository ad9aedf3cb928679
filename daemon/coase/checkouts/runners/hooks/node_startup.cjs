// Every Node.js process of a check loads this first. It attaches each runner's module, which has
// any of these:
//   program: a pattern for the runner's command-line script
//   start(): called if this process is that script
//   library: a pattern for one of the runner's CommonJS files
//   patch(module): called once that file has loaded

const fs = require("fs");
const Module = require("module");
const { Call, wrap } = require("./call.cjs");

const RUNNERS = ["./jest.cjs", "./mocha.cjs", "./vitest.cjs"];

function attach(runners) {
  wrap(Module.prototype, "load", function (load, file) {
    const result = load(file);
    runners.find((runner) => runner.library?.test(file))?.patch(this);
    return result;
  });
  const script = fs.existsSync(process.argv[1] ?? "") ? fs.realpathSync(process.argv[1]) : "";
  const runner = runners.find((each) => each.program.test(script));
  if (!runner) return;
  runner.start?.();
  // A runner that cannot read its configuration exits before its module sees anything.
  process.on("exit", (status) => status && !Call.count && Call.begin()?.end(status));
}

if (process.env.COASE_REPORTS && require("worker_threads").isMainThread) {
  if (process.execArgv.includes("--test")) require("./node_test.cjs").restart();
  else attach(RUNNERS.map(require));
}
