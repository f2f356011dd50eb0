import { cp, mkdtempDisposable, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { readProjectFile, ROOT } from '../docs/manual.ts';
import { getProcessOutput } from './kiwi.ts';

it('installs globally from a git URL, with the bundled and the other dependencies', async () => {
  await using temporary = await mkdtempDisposable(join(tmpdir(), 'kiwi-git-install-'));
  const checkout = join(temporary.path, 'checkout');
  const prefix = join(temporary.path, 'prefix');
  // The cache is empty, and `--offline` is set, so the install depends on no registry.
  const env = { PATH: process.env.PATH, HOME: temporary.path, npm_config_allow_git: 'all' };
  const runInCheckout = (command: string, ...args: string[]) => getProcessOutput(command, args, { cwd: checkout, env });

  // A build takes a minute. This package has the project's scripts and bundle, but no source files to build.
  const { scripts, bundleDependencies } = JSON.parse(readProjectFile('package.json'));
  const [bundledName] = bundleDependencies;
  const tarballPath = join(temporary.path, 'unbundled.tgz');
  const manifest = {
    name: 'sample',
    version: '1.0.0',
    type: 'module',
    bin: 'cli.js',
    scripts: { prepare: scripts.prepare },
    dependencies: { [bundledName]: '*', 'yocto-queue': `file:${tarballPath}` },
    bundleDependencies,
  };
  for (const path of ['scripts', `node_modules/${bundledName}`])
    await cp(join(ROOT, path), join(checkout, path), { recursive: true });
  await writeFile(join(checkout, 'package.json'), JSON.stringify(manifest));
  await writeFile(
    join(checkout, 'cli.js'),
    `#!/usr/bin/env node\nimport '${bundledName}'; import 'yocto-queue'; console.log('started');`,
  );
  await runInCheckout('tar', '-czf', tarballPath, '-C', join(ROOT, 'node_modules'), 'yocto-queue');
  await runInCheckout('git', 'init');
  await runInCheckout('git', 'add', '.');
  await runInCheckout('git', '-c', 'user.name=Test', '-c', 'user.email=test@example.com', 'commit', '-m', 'Add files');

  await runInCheckout('npm', 'install', '--global', '--offline', '--prefix', prefix, `git+file://${checkout}`);

  expect(await runInCheckout(join(prefix, 'bin/sample'))).toBe('started\n');
});
