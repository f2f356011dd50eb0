import { execFile } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import { ROOT } from '../docs/manual.ts';
import { findProgram } from '../support/programs.ts';

export type Command = readonly [program: string, ...args: string[]];

export const PYTHON_SDK = join(ROOT, 'libs/sdk-python');
const JAVA_SDK = join(ROOT, 'libs/sdk-java');
export const DOTNET_SDK = join(ROOT, 'libs/sdk-dotnet');

const JACKSON_JARS = ['annotations', 'core', 'databind'].map((part) => `/usr/share/java/jackson-${part}.jar`);

/**
 * Returns an environment in which the toolchains write only to `tempDirectory`, and make no telemetry or update
 * requests.
 */
export function buildToolchainEnv(tempDirectory: string) {
  return {
    PATH: process.env.PATH,
    HOME: tempDirectory,
    TMPDIR: tempDirectory,
    LANG: 'C.UTF-8',
    PYTHONDONTWRITEBYTECODE: '1',
    RUFF_NO_CACHE: 'true',
    MYPY_CACHE_DIR: join(tempDirectory, 'mypy'),
    DOTNET_CLI_TELEMETRY_OPTOUT: '1',
    DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE: 'true',
    DOTNET_SKIP_WORKLOAD_INTEGRITY_CHECK: 'true',
    DOTNET_GENERATE_ASPNET_CERTIFICATE: 'false',
    DOTNET_SYSTEM_GLOBALIZATION_INVARIANT: '1',
    DOTNET_NOLOGO: '1',
  };
}

/** Runs a command and returns its standard output. */
export async function runCommand([program, ...args]: Command, cwd: string, env: NodeJS.ProcessEnv) {
  const { stdout } = await promisify(execFile)(program, args, { cwd, env }).catch((error) => {
    throw new Error(`${error.message}${error.stdout}`);
  });
  return stdout;
}

export const buildPythonCommand = (tool: string, ...args: string[]): Command => [findProgram('python', tool), ...args];

/** Returns the command that compiles the Java SDK, and any source files in `args`, into `tempDirectory`. */
export function buildJavacCommand(tempDirectory: string, ...args: string[]): Command {
  const sources = readdirSync(join(JAVA_SDK, 'src'), { recursive: true, encoding: 'utf8' })
    .filter((name) => name.endsWith('.java'))
    .map((name) => join(JAVA_SDK, 'src', name));
  return [
    'javac',
    '-J-XX:TieredStopAtLevel=1',
    '-cp',
    JACKSON_JARS.join(delimiter),
    '-d',
    tempDirectory,
    ...args,
    ...sources,
  ];
}

export function buildJavaCommand(tempDirectory: string, mainClass: string): Command {
  return ['java', '-XX:TieredStopAtLevel=1', '-cp', [tempDirectory, ...JACKSON_JARS].join(delimiter), mainClass];
}

export const buildDotnetCommand = (...args: string[]): Command => [findProgram('dotnet', 'dotnet'), ...args];

/**
 * Returns a `dotnet build` or `dotnet pack` command. No package is needed, so `tempDirectory` is the only NuGet source.
 */
export function buildMsbuildCommand(
  tempDirectory: string,
  verb: 'build' | 'pack',
  project: string,
  ...args: string[]
): Command {
  const offlineFlags = ['--source', tempDirectory, '-p:NuGetAudit=false', '-p:UseAppHost=false'];
  return buildDotnetCommand(
    verb,
    project,
    '--artifacts-path',
    tempDirectory,
    '--disable-build-servers',
    '-m:1',
    ...offlineFlags,
    ...args,
  );
}
