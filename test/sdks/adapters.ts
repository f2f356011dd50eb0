import { spawn } from 'node:child_process';
import { readdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { parseJson, stringifyJson } from '#json';
import { listCodeBlocks, ROOT } from '../docs/manual.ts';
import { stopProcess } from '../support/server-process.ts';
import {
  type Command,
  buildDotnetCommand,
  buildMsbuildCommand,
  buildToolchainEnv,
  buildJavaCommand,
  buildJavacCommand,
  buildPythonCommand,
  PYTHON_SDK,
  runCommand,
} from './toolchains.ts';

/** A call for an SDK to make, and the client settings to use. */
export interface CallRequest {
  url: string;
  key: string;
  retries: number;
  timeoutSeconds: number;
  team?: string;
  call: string;
  args: unknown[];
}

/** Makes calls through one SDK, and returns each result or error with the field names of the HTTP API. */
export interface SdkAdapter {
  send(request: CallRequest): Promise<{ value?: any; error?: any }>;
}

interface BuildOutput {
  adapter: Command;
  example: Command;
  env?: Record<string, string>;
}

const TEST_DIRECTORY = join(ROOT, 'test/sdks');

/** Builds the Python SDK's wheel, and returns the environment variables that make it importable. */
export async function packagePython(tempDirectory: string) {
  await runCommand(
    buildPythonCommand('hatchling', 'build', '-t', 'wheel', '-d', tempDirectory),
    PYTHON_SDK,
    buildToolchainEnv(tempDirectory),
  );
  const wheel = (await readdir(tempDirectory)).find((name) => name.endsWith('.whl'))!;
  return { PYTHONPATH: join(tempDirectory, wheel) };
}

/** For each language, a function that builds the SDK, its adapter and the example in its README. */
const BUILDERS = {
  async Python(tempDirectory: string): Promise<BuildOutput> {
    const example = await saveExample('python', 'python', join(tempDirectory, 'example.py'));
    const env = await packagePython(tempDirectory);
    return {
      adapter: buildPythonCommand('python', join(TEST_DIRECTORY, 'python/adapter.py')),
      example: buildPythonCommand('python', example),
      env,
    };
  },
  async Java(tempDirectory: string): Promise<BuildOutput> {
    const example = await saveExample('java', 'java', join(tempDirectory, 'Example.java'));
    await runCommand(
      buildJavacCommand(tempDirectory, example, join(TEST_DIRECTORY, 'java/Adapter.java')),
      tempDirectory,
      buildToolchainEnv(tempDirectory),
    );
    return { adapter: buildJavaCommand(tempDirectory, 'Adapter'), example: buildJavaCommand(tempDirectory, 'Example') };
  },
  async 'C#'(tempDirectory: string): Promise<BuildOutput> {
    const example = await saveExample('dotnet', 'csharp', join(tempDirectory, 'Example.cs'));
    const properties = [`-p:ExampleFile=${example}`, '-p:RunAnalyzers=false'];
    await runCommand(
      buildMsbuildCommand(tempDirectory, 'build', join(TEST_DIRECTORY, 'dotnet'), ...properties),
      tempDirectory,
      buildToolchainEnv(tempDirectory),
    );
    const buildRunCommand = (name: string) => buildDotnetCommand(join(tempDirectory, `bin/${name}/debug/${name}.dll`));
    return { adapter: buildRunCommand('Adapter'), example: buildRunCommand('Example') };
  },
};

export type Language = keyof typeof BUILDERS;
export const LANGUAGES = Object.keys(BUILDERS) as Language[];

async function saveExample(sdkName: string, codeBlockLanguage: string, path: string) {
  await writeFile(
    path,
    listCodeBlocks(`libs/sdk-${sdkName}/README.md`).find(({ language }) => language === codeBlockLanguage)!.text,
  );
  return path;
}

/** Builds and starts an adapter: a process that reads one JSON request per line and writes one JSON response. */
export async function startAdapter(language: Language, tempDirectory: string) {
  const buildOutput = await BUILDERS[language](tempDirectory);
  const env = { ...buildToolchainEnv(tempDirectory), ...buildOutput.env };
  const [program, ...args] = buildOutput.adapter;
  const child = spawn(program, args, { env, stdio: ['pipe', 'pipe', 'inherit'] });
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  return {
    async send(request: CallRequest) {
      child.stdin.write(`${stringifyJson(request)}\n`);
      const { done, value } = await lines.next();
      if (done) throw new Error(`The ${language} adapter has exited.`);
      return parseJson(value) as object;
    },
    stop: () => stopProcess(child, 'SIGKILL'),
    runExample: (url: string, key: string) =>
      runCommand(buildOutput.example, tempDirectory, { ...env, KIWI_URL: url, KIWI_API_KEY: key }),
  };
}
