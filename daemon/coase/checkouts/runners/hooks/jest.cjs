// Jest, through the results of `runCLI`, which its command and tools like react-scripts call.

const { createRequire } = require("module");
const { Call, wrap } = require("./call.cjs");

exports.program = /\/jest(-cli)?\/bin\/jest\.js$/;
exports.library = /\/@jest\/core\/build\/(index|jest)\.js$/;

exports.patch = (module) => {
  const core = module.exports;
  const runCLI = async (argv, projects) => {
    const call = argv.listTests || argv.showConfig || argv.clearCache ? null : Call.begin();
    if (!call) return core.runCLI(argv, projects);
    watchReporters(call, createRequire(module.filename)("@jest/reporters"));
    const foundFiles = watchSearch(core.SearchSource);
    const endIfEmpty = () => foundFiles() === false && call.end(0);
    process.on("exit", endIfEmpty); // Jest exits at once if it finds no test file.
    const ran = await core.runCLI({ ...argv, bail: 0 }, projects);
    process.off("exit", endIfEmpty);
    ran.results.testResults.forEach((file) => record(call, file));
    ran.results.success = !call.end(ran.results.success ? 0 : 1);
    return ran;
  };
  module.exports = { __esModule: true, ...core, runCLI };
};

/** A reporter fails a run that misses a coverage threshold, whatever its tests did. */
function watchReporters(call, { BaseReporter }) {
  wrap(BaseReporter.prototype, "_setError", (setError, error) => {
    call.problems.add("build_failed");
    return setError(error);
  });
}

/** Returns a function that tells whether Jest found test files, once it has looked. */
function watchSearch(SearchSource) {
  let found;
  wrap(SearchSource.prototype, "getTestPaths", async (search, ...args) => {
    const result = await search(...args);
    found = found || result.tests.length > 0;
    return result;
  });
  return () => found;
}

function record(call, file) {
  if (file.testExecError) call.problems.add("build_failed");
  for (const test of file.testResults) {
    const ran = test.status === "failed" || (test.status === "passed" && !test.failing);
    const titles = [file.displayName?.name, ...test.ancestorTitles, test.title];
    call.add(file.testFilePath, titles, ran ? test.status : "skipped");
  }
}
