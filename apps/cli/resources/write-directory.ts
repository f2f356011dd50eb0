import { mkdir, readdir, writeFile } from 'node:fs/promises';
import { dirname, join, posix } from 'node:path';
import type { JsonObject } from '#client';
import { formatYaml, replaceMasks } from '#client/resources';
import { DATA_DIRECTORY_NAME } from './read-directory.ts';

const FILE_NAMES_BY_KIND: Record<string, string> = {
  DataSource: 'sources.yaml',
  Capability: 'capabilities.yaml',
  VirtualTable: 'virtual-tables.yaml',
};

/** Writes `resources` into `directory`, which must be empty or absent. Returns the variables that replace their masks. */
export async function writeResourceDirectory(directory: string, resources: readonly JsonObject[]): Promise<string[]> {
  await mkdir(directory, { recursive: true });
  // A document in an old file would be applied together with the exported ones.
  if ((await readdir(directory)).some((name) => !name.startsWith('.')))
    throw new Error(`${directory} is not empty. Export into a new directory.`);
  const variableNames = new Set<string>();
  const documentsByPath = new Map<string, string[]>();
  for (const { contentBase64, ...resource } of resources) {
    let dataPath: string | undefined;
    if (typeof contentBase64 === 'string') {
      dataPath = posix.join(
        DATA_DIRECTORY_NAME,
        toFileName(resource.name as string),
        posix.basename(resource.file as string),
      );
      await writeNewFile(join(directory, dataPath), Buffer.from(contentBase64, 'base64'));
    }
    const path =
      FILE_NAMES_BY_KIND[resource.kind as string] ?? `definitions/${toFileName(resource.name as string)}.yaml`;
    const document = replaceMasks({ ...resource, ...(dataPath && { file: dataPath }) }, variableNames);
    documentsByPath.getOrInsert(path, []).push(formatYaml(document));
  }
  for (const [path, documents] of documentsByPath) await writeNewFile(join(directory, path), documents.join('---\n'));
  return [...variableNames];
}

/** Encodes a leading dot, because `apply` skips hidden files, and what would name another directory. */
function toFileName(name: string): string {
  return name.replace(/^\.|[/\\]/g, (character) => `%${character.charCodeAt(0).toString(16)}`);
}

async function writeNewFile(path: string, content: string | Buffer): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  await writeFile(path, content, { flag: 'wx' });
}
