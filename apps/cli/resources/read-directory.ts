import { readdir, readFile, realpath, stat } from 'node:fs/promises';
import { dirname, join, resolve, sep } from 'node:path';
import { type Environment, parseResourceDocuments, type ResourceDocument, resolveVariables } from '#client/resources';
import { ErrorList } from '../exit.ts';
import { readText } from '../input.ts';

/** Holds the data of `File` sources, which may be JSON too. */
export const DATA_DIRECTORY_NAME = 'files';

/**
 * Reads the documents in and under `directory`, with their variables replaced and the content of each `file` added.
 * Throws the errors of all files together.
 */
export async function readResourceDirectory(directory: string, environment: Environment): Promise<ResourceDocument[]> {
  const documents: ResourceDocument[] = [];
  const errors: string[] = [];
  for (const path of await listDocumentFiles(directory)) {
    try {
      for (const document of parseResourceDocuments(await readText(path), path)) {
        const { locate } = document;
        const resource = resolveVariables(document, environment, (message) => errors.push(message));
        if (typeof resource.file === 'string')
          resource.contentBase64 = await readDataFile(
            directory,
            resolve(dirname(path), resource.file),
            locate('/file'),
          );
        documents.push({ resource, locate });
      }
    } catch (error) {
      errors.push((error as Error).message);
    }
  }
  if (errors.length > 0) throw new ErrorList(errors);
  // With --prune, a mistyped path would delete everything.
  if (documents.length === 0) throw new Error(`${directory} has no documents in .yaml, .yml or .json files.`);
  return documents;
}

async function listDocumentFiles(directory: string, ancestorPaths: readonly string[] = []): Promise<string[]> {
  const realPath = await realpath(directory);
  if (ancestorPaths.includes(realPath)) return [];
  const paths: string[] = [];
  for (const name of (await readdir(directory)).sort()) {
    if (name.startsWith('.') || name === 'node_modules' || name === DATA_DIRECTORY_NAME) continue;
    const path = join(directory, name);
    if ((await stat(path)).isDirectory()) paths.push(...(await listDocumentFiles(path, [...ancestorPaths, realPath])));
    else if (/\.(ya?ml|json)$/i.test(name)) paths.push(path);
  }
  return paths;
}

async function readDataFile(directory: string, path: string, location: string): Promise<string> {
  try {
    if ((await realpath(path)).startsWith(join(await realpath(directory), sep))) return await readFile(path, 'base64');
  } catch (error) {
    throw new Error(`${location}: "file" cannot be read. ${(error as Error).message}.`);
  }
  throw new Error(`${location}: "file" must be inside ${directory}.`);
}
