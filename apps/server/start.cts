// Process configuration that must precede all other code. It is set here, not on the command line, so that it always
// applies.

// libuv sizes its thread pool on first use, which includes loading an ES module. Each running query occupies a thread.
process.env.UV_THREADPOOL_SIZE ??= '16';

void import('./main.ts');
