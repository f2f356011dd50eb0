import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ROOT } from '../docs/manual.ts';
import {
  DOTNET_SDK,
  buildMsbuildCommand,
  buildToolchainEnv,
  buildJavacCommand,
  buildPythonCommand,
  PYTHON_SDK,
  runCommand,
} from './toolchains.ts';

// Runs the linters of the Python, Java and C# SDKs. A warning is a failure.

const tempDirectory = await mkdtemp(join(tmpdir(), 'kiwi-sdks-'));
const ruffArgs = ['--config', 'pyproject.toml', '.', join(ROOT, 'test')];
const lintCommands = [
  buildPythonCommand('ruff', 'check', ...ruffArgs),
  buildPythonCommand('ruff', 'format', '--check', ...ruffArgs),
  buildPythonCommand('mypy', 'kiwifabric'),
  buildJavacCommand(tempDirectory, '--release', '17', '-Xlint:all,-path', '-Xdoclint:all,-missing', '-Werror'),
  buildMsbuildCommand(tempDirectory, 'pack', DOTNET_SDK, '-warnaserror'),
];
for (const outcome of await Promise.allSettled(
  lintCommands.map((command) => runCommand(command, PYTHON_SDK, buildToolchainEnv(tempDirectory))),
)) {
  if (outcome.status === 'fulfilled') continue;
  console.error(outcome.reason.message);
  process.exitCode = 1;
}
await rm(tempDirectory, { recursive: true });
