import { chmod, copyFile, cp, mkdir, mkdtemp, readdir, readFile, rm, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { listCodeBlocks, readProjectFile, ROOT } from '../docs/manual.ts';
import { ADMIN_KEY } from '../support/fabric.ts';
import { findFreePort } from '../support/free-port.ts';
import { startRedis } from '../support/redis-server.ts';
import { stopProcess, spawnUntilReady } from '../support/server-process.ts';
import { runProcess, getProcessOutput } from './kiwi.ts';

const TIMEOUT_MS = 300_000;
const TYPE_ROOTS = ['--typeRoots', join(ROOT, 'node_modules/@types')];
const UNPRIVILEGED_USER = process.getuid?.() === 0 ? { uid: 65_534, gid: 65_534 } : {};

/** A project outside the checkout, which depends on the tarball. */
let projectDirectory: string;
let packedPaths: string[];

const buildSpawnOptions = async (settings: object = {}) => {
  const PORT = String(await findFreePort());
  const PATH = join(projectDirectory, 'node_modules/.bin') + delimiter + process.env.PATH;
  return {
    cwd: projectDirectory,
    env: { PATH, PORT, KIWI_URL: `http://127.0.0.1:${PORT}`, KIWI_API_KEY: ADMIN_KEY, ...settings },
  };
};

beforeAll(async () => {
  projectDirectory = await mkdtemp(join(tmpdir(), 'kiwi-package-'));
  await chmod(projectDirectory, 0o755);
  const packArgs = ['pack', '--json', '--ignore-scripts', '--pack-destination', projectDirectory];
  const [{ filename, files }] = JSON.parse(await getProcessOutput('npm', packArgs, { cwd: ROOT }));
  packedPaths = files.map(({ path }: { path: string }) => path);
  // The tarball must bring the NestJS example's other dependencies itself.
  const { '@nestjs/bullmq': version } = JSON.parse(readProjectFile('examples/nestjs/package.json')).dependencies;
  const manifest = { type: 'module', dependencies: { '@nestjs/bullmq': version } };
  await writeFile(join(projectDirectory, 'package.json'), JSON.stringify(manifest));
  // The lockfile only selects versions that are in npm's cache. Packages that the tarball does not require are omitted.
  await copyFile(join(ROOT, 'package-lock.json'), join(projectDirectory, 'package-lock.json'));
  const installArgs = ['install', `./${filename}`, '--prefer-offline', '--ignore-scripts', '--no-audit', '--no-fund'];
  await getProcessOutput('npm', installArgs, { cwd: projectDirectory });
}, TIMEOUT_MS);
afterAll(() => rm(projectDirectory, { recursive: true, force: true, maxRetries: 5 }), TIMEOUT_MS);

it('contains only runtime files and docs, and installs no development tool', async () => {
  const unexpectedPaths = packedPaths.filter(
    (path) =>
      !/^(dist\/(apps|libs|migrations)\/|docs\/|node_modules\/fastest-levenshtein\/|package\.json|[A-Z]+(\.md)?$)/.test(
        path,
      ),
  );

  expect([...unexpectedPaths, ...packedPaths.filter((path) => /^dist\/.*\.(spec\.js|map)$/.test(path))]).toEqual([]);
  expect(await readdir(join(projectDirectory, 'node_modules/.bin'))).not.toContain('nest');
});

it(
  'serves the console, a saga and a query for a user who cannot write to the package',
  async () => {
    const home = join(projectDirectory, 'home');
    await mkdir(home);
    await chmod(home, 0o777);
    await writeFile(join(home, 'pause.json'), '[{ "id": "pause", "operation": "wait", "durationMs": 1 }]');
    await writeFile(join(home, 'sales.csv'), 'amount\n1.5\n2\n');
    const options = { ...(await buildSpawnOptions({ HOME: home })), cwd: home, ...UNPRIVILEGED_USER };
    const runCli = (...args: string[]) => getProcessOutput('kiwi', ['fabric', ...args], options);

    const server = await spawnUntilReady(/is ready at/, 'kiwi', ['fabric', 'serve'], options);
    try {
      const page = await (await fetch(options.env.KIWI_URL)).text();
      const script = await fetch(new URL(/<script [^>]*src="([^"]+)"/.exec(page)![1]!, options.env.KIWI_URL));
      await runCli('file', 'upload', 'sales.csv');

      expect(packedPaths).toContain(`dist/apps/console${new URL(script.url).pathname}`);
      expect(script.headers.get('content-type')).toContain('javascript');
      expect(await runCli('saga', 'run', 'pause.json')).toContain('saga succeeded');
      expect(await runCli('query', 'SELECT SUM(amount) AS total FROM sales')).toMatch(/^total\n3\.50*\n$/);
    } finally {
      await stopProcess(server, 'SIGTERM');
    }
    expect(server.exitCode).toBe(0);
  },
  TIMEOUT_MS,
);

it('loads no server module when the SDK is imported, and no SDK module for --help', async () => {
  /** Runs Node with `args`, and returns the package's modules that it loaded, according to V8's coverage report. */
  async function listLoadedModules(...args: string[]) {
    const coverageDirectory = await mkdtemp(join(projectDirectory, 'coverage-'));
    await getProcessOutput(process.execPath, args, await buildSpawnOptions({ NODE_V8_COVERAGE: coverageDirectory }));
    const report = await readFile(join(coverageDirectory, (await readdir(coverageDirectory))[0]!), 'utf8');
    return new Set(
      [...report.matchAll(/kiwifabric\/dist\/(\w+\/\w+(?:\/formatting)?)/g)].map(([, modulePath]) => modulePath),
    );
  }

  expect(
    await listLoadedModules('-e', 'import("kiwifabric"); import("kiwifabric/activities"); import("kiwifabric/nestjs")'),
  ).toEqual(new Set(['libs/client', 'libs/json']));
  expect(await listLoadedModules('node_modules/.bin/kiwi', 'fabric', '--help')).toEqual(
    new Set(['apps/cli', 'libs/client/formatting']),
  );
});

it('starts the server with 16 thread pool threads when it is launched through the CLI', async () => {
  await writeFile(
    join(projectDirectory, 'threads.cjs'),
    "process.on('exit', () => console.log(require('fs').readdirSync('/proc/self/task').length))",
  );
  // The port is invalid, so the server exits as soon as it has loaded.
  const serveArgs = ['-r', './threads.cjs', 'node_modules/.bin/kiwi', 'fabric', 'serve', '--port', 'none'];

  const { code, stdout, stderr } = await runProcess(process.execPath, serveArgs, await buildSpawnOptions());

  expect([code, stderr]).toEqual([2, expect.stringContaining('PORT takes')]);
  expect(Number(stdout)).toBeGreaterThan(16);
});

describe('documentation examples', () => {
  const INVALID_STEPS_SOURCE = `
    import type { Step } from 'kiwifabric';
    export const steps: Step[] = [
      // @ts-expect-error: an insert has no filter
      { id: 'a', operation: 'insert', table: 't', payload: {}, filter: { id: 1 } },
      // @ts-expect-error: an update needs a filter
      { id: 'a', operation: 'update', table: 't', setClauses: { n: 1 } },
      // @ts-expect-error: no such operation
      { id: 'a', operation: 'merge', table: 't', payload: {} },
      // @ts-expect-error: no such operator
      { id: 'a', operation: 'delete', table: 't', filter: { n: { $gtt: 1 } } },
      // @ts-expect-error: an increment is a number
      { id: 'a', operation: 'update', table: 't', filter: { id: 1 }, setClauses: { n: { $increment: '1' } } },
      // @ts-expect-error: a reference starts at steps, parameters, saga or item
      { id: 'a', operation: 'wait', durationMs: 1, forEach: { $from: 'step.b.rows' } },
      // @ts-expect-error: a misspelt field
      { id: 'a', operation: 'restcall', actionUrl: '/', compensationURL: '/' },
      { id: 'a', operation: 'delete', table: 't', filter: { id: { $in: [1n] }, doc: { a: 1 }, n: { $from: 'item' } }, when: { 'item.n': { $gt: 1 } } },
    ];`;
  const extractCode = (language: string, ...pages: string[]) =>
    pages
      .flatMap(listCodeBlocks)
      .flatMap((block) => (block.language === language ? [block.text] : []))
      .join('\n');

  let demo: Awaited<ReturnType<typeof spawnUntilReady>>;
  let options: Awaited<ReturnType<typeof buildSpawnOptions>>;

  beforeAll(async () => {
    await symlink(join(ROOT, 'examples'), join(projectDirectory, 'examples'));
    options = await buildSpawnOptions({ TMPDIR: projectDirectory });
    demo = await spawnUntilReady(/Ctrl-C/, process.execPath, [join(ROOT, 'dist/examples/demo/main.js')], options);
  }, TIMEOUT_MS);
  afterAll(() => stopProcess(demo, 'SIGINT'));

  it(
    'compiles and runs the TypeScript examples, and reports type errors for invalid steps',
    async () => {
      await writeFile(join(projectDirectory, 'manual.ts'), extractCode('ts', 'docs/sdks.md'));
      await writeFile(join(projectDirectory, 'invalid-steps.ts'), INVALID_STEPS_SOURCE);
      const strictFlags = ['--strict', '--module', 'nodenext', '--types', 'node', '--skipDefaultLibCheck'];

      await getProcessOutput(
        join(ROOT, 'node_modules/.bin/tsc'),
        [...strictFlags, ...TYPE_ROOTS, 'manual.ts', 'invalid-steps.ts'],
        options,
      );

      expect(await getProcessOutput(process.execPath, ['manual.js'], options)).toMatch(
        /^succeeded$.*^9007199254740993n$/ms,
      );
    },
    TIMEOUT_MS,
  );

  it(
    'compiles and runs the NestJS example, which prints what its README shows',
    async () => {
      await cp(join(ROOT, 'examples/nestjs'), join(projectDirectory, 'nestjs'), { recursive: true });
      await getProcessOutput(join(ROOT, 'node_modules/.bin/tsc'), ['--project', 'nestjs', ...TYPE_ROOTS], options);
      const redis = await startRedis();
      const env = { ...options.env, REDIS_URL: redis.url };

      const output = await getProcessOutput(process.execPath, ['nestjs/dist/main.js'], { ...options, env }).finally(
        () => redis.destroy(),
      );

      expect(output).toBe(extractCode('text', 'examples/nestjs/README.md'));
    },
    TIMEOUT_MS,
  );

  it(
    'runs the shell examples successfully',
    async () => {
      const result = await runProcess('sh', ['-ec', extractCode('sh', 'docs/cli.md', 'docs/sdks.md')], options);

      expect(result).toMatchObject({ code: 0, stdout: expect.stringContaining('Green Valley Orchards') });
    },
    TIMEOUT_MS,
  );
});
