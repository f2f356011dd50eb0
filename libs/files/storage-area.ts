import { constants, type FileHandle, open, realpath, stat } from 'node:fs/promises';
import { isAbsolute, join, relative, sep, win32 } from 'node:path';
import { FabricError } from '#errors';
import { type Bucket, joinKeyWithinPrefix } from '#storage/s3';

const RELATIVE_PATH_POINTER = '/relativePath';

export interface AreaFile {
  readonly size: number;
  readBytes(): AsyncIterable<Buffer>;
  close?(): Promise<void>;
}

/**
 * Joins `path`, with either slash as separator, to `root`. Throws `PATH_OUTSIDE_ROOT` if the result is outside `root`.
 */
export function joinPathWithinRoot(root: string, path: string, pointer: string): string {
  const joinedPath = join(root, path.replaceAll('\\', '/'));
  if (win32.isAbsolute(path) || !isWithin(root, joinedPath)) throw createOutsideRootError(pointer);
  return joinedPath;
}

/** Opens a file in a storage area on disk. Follows a symbolic link only if its target is inside the area. */
export async function openDirectoryAreaFile(
  location: string,
  areaPath: string,
  relativePath: string,
): Promise<AreaFile> {
  let file: FileHandle | undefined;
  try {
    const areaRoot = await resolveRealPathWithinRoot(await realpath(location), areaPath);
    // Without O_NONBLOCK, opening a named pipe would block until it has a writer.
    file = await open(
      await resolveRealPathWithinRoot(areaRoot, relativePath),
      constants.O_RDONLY | constants.O_NONBLOCK,
    );
    // A path component may have been replaced by a link between the check and `open`.
    const [openedStats, pathStats] = [
      await file.stat(),
      await stat(await resolveRealPathWithinRoot(areaRoot, relativePath)),
    ];
    if (openedStats.ino !== pathStats.ino || openedStats.dev !== pathStats.dev)
      throw createOutsideRootError(RELATIVE_PATH_POINTER);
    if (!openedStats.isFile()) throw createFileNotFoundError(relativePath);
    return { size: openedStats.size, readBytes: () => file!.createReadStream(), close: () => file!.close() };
  } catch (error) {
    await file?.close();
    // The operating system's message would reveal the storage's location.
    throw error instanceof FabricError ? error : createFileNotFoundError(relativePath);
  }
}

export async function openBucketAreaFile(bucket: Bucket, areaPath: string, relativePath: string): Promise<AreaFile> {
  const areaRoot = joinKeyWithinPrefix(bucket.address.path, areaPath, RELATIVE_PATH_POINTER);
  const key = joinKeyWithinPrefix(areaRoot, relativePath.replaceAll('\\', '/'), RELATIVE_PATH_POINTER);
  // An object whose key equals the area's prefix is a sibling of the area, not inside it.
  const object = key === areaRoot ? undefined : await bucket.findObject(key);
  if (object) return { size: object.size, readBytes: () => bucket.read(object, undefined, { decompress: true }) };
  // `findObject` also returns undefined for invalid credentials or a missing bucket. A listing throws in those cases.
  await bucket.list(key, true).next();
  throw createFileNotFoundError(relativePath);
}

async function resolveRealPathWithinRoot(root: string, path: string): Promise<string> {
  const realPath = await realpath(joinPathWithinRoot(root, path, RELATIVE_PATH_POINTER));
  if (!isWithin(root, realPath)) throw createOutsideRootError(RELATIVE_PATH_POINTER);
  return realPath;
}

function isWithin(root: string, path: string): boolean {
  const relativePath = relative(root, path);
  return relativePath.split(sep)[0] !== '..' && !isAbsolute(relativePath);
}

function createOutsideRootError(pointer: string): FabricError {
  return new FabricError('PATH_OUTSIDE_ROOT', 'The path resolves outside its root directory.', {
    pointer,
    hint: 'Use a relative path that is inside the area after symbolic links are resolved.',
  });
}

function createFileNotFoundError(relativePath: string): FabricError {
  return new FabricError('NOT_FOUND', `The area has no file "${relativePath}" that the server can read.`, {
    pointer: RELATIVE_PATH_POINTER,
    hint: 'Upload a Delta or Iceberg table as a zip of its directory.',
  });
}
