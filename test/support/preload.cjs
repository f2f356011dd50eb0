// Runs first in each Node process that a test starts.

// The suites start hundreds of servers, and compiling takes a fifth of the time that one needs to load its modules.
require('node:module').enableCompileCache(require('node:path').join(__dirname, '../../node_modules/.cache/compile'));

// Disables WebAssembly optimization in the embedded database, which exits in a test before optimized code repays its
// compile time. The demo and package suites run without this preload.
if (process.argv[1]?.endsWith('server-process.js'))
  require('node:v8').setFlagsFromString('--no-wasm-tier-up --no-wasm-dynamic-tiering');
